"""Reads two epochs with PyTorch and with Grain, in a process of its own, and prints what it saw."""

import json
import os
import sys

import numpy as np
import tensorflow_datasets as tfds

import tfds_ingest

# Each of Grain's workers would import JAX, which takes longer than all the rest.
sys.modules["jax"] = None


class Examples:
    """A clip, a history and an array that is large enough for shared memory."""

    def __init__(self, data_dir):
        decoders = {"video": tfds_ingest.ClipDecoder(2, mode="random", size=8, seed=0)}
        options = {"split": "train", "data_dir": data_dir}
        self._videos = tfds.data_source("video_folder/test", decoders=decoders, **options)
        self._histories = tfds.data_source("rating_sequences", **options)

    def __len__(self):
        return len(self._videos)

    def __getitem__(self, index):
        return self._videos[index], self._histories[index], np.full(1 << 19, index, np.uint8)


def collate(examples):
    videos, histories, arrays = zip(*examples, strict=True)
    padded = tfds_ingest.pad_collate(histories)
    rows = zip(padded["items"], padded["item_mask"], strict=True)
    description = {
        "clips": (tfds_ingest.collate(videos)["video"].mean((2, 3, 4)) / 8).round().tolist(),
        "histories": [items[mask == 1].tolist() for items, mask in rows],
        "pid": os.getpid(),
        "tensorflow": "tensorflow" in sys.modules,
    }
    return json.dumps(description), tfds_ingest.collate(arrays)


def with_torch(examples):
    import torch

    loader = torch.utils.data.DataLoader(examples, 4, num_workers=2, collate_fn=collate)
    batches = [*loader, *loader]
    assert {type(array) for _, array in batches} == {np.ndarray}
    return batches


def with_grain(examples):
    import grain

    batches = grain.MapDataset.source(examples).repeat(2).batch(4, batch_fn=collate)
    in_order = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    workers = grain.MultiprocessingOptions(num_workers=2)
    return list(batches.to_iter_dataset(in_order).mp_prefetch(workers))


def described(batches):
    descriptions, arrays = zip(*batches, strict=True)
    assert (np.concatenate(arrays) == np.arange(16)[:, None] % 8).all()
    return list(map(json.loads, descriptions))


if __name__ == "__main__":
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    examples = Examples(sys.argv[1])
    seen = {"torch": described(with_torch(examples)), "grain": described(with_grain(examples))}
    print(json.dumps(seen | {"tensorflow": "tensorflow" in sys.modules}))

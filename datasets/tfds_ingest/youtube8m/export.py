"""The classic layout: one pickle a split, of YouTube ids with their labels."""

import json
import pathlib
import pickle
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m import vocabulary


def export(dataset: StoredDataset, out: pathlib.Path) -> list[str]:
    """Writes `parsed_dataset_renamed_<train|validate|test>.pkl`. Returns warnings."""
    stored = json.loads(dataset.read(vocabulary.ATTACHMENT))
    own_names = {int(index): name for index, name in stored.items()}
    names = own_names or dict(enumerate(dataset.info.features["labels"].names))
    warnings = []
    total = 0
    for split in dataset.info.splits:
        records = dataset.records(split)
        stem = "validate" if split == "validation" else split
        with (out / f"parsed_dataset_renamed_{stem}.pkl").open("wb") as file:
            written = _write_pickle(file, _videos(records), names)
        total += len(written)
        if missing := len(records) - len(written):
            warnings.append(f"{split}: left out {missing:,} video(s) that have no YouTube id.")
        written.sort(kind="stable")
        if repeats := int((written[1:] == written[:-1]).sum()):
            warnings.append(f"{split}: {repeats:,} video(s) repeat a YouTube id; the last is kept.")
    if not total:
        raise IngestError(
            "No video has a YouTube id, and this layout is keyed by them. "
            "Run `tfds-ingest resolve-ids SOURCE`, build again with --update, then export."
        )
    return warnings


def _videos(records: Iterable[bytes]) -> Iterator[tuple[bytes, list[int]]]:
    for record in records:
        features = tf_example_pb2.Example.FromString(record).features.feature
        if youtube_id := features["youtube_id"].bytes_list.value[0]:
            yield youtube_id, list(features["labels"].int64_list.value)


def _write_pickle(
    file: IO[bytes], videos: Iterable[tuple[bytes, list[int]]], names: dict[int, str]
) -> np.ndarray:
    """Returns the ids written. The dict is put together by opcodes, so it is never in memory."""
    written = bytearray()
    file.write(pickle.PROTO + b"\x02" + pickle.EMPTY_DICT + _opcodes("videos") + pickle.EMPTY_DICT)
    for youtube_id, labels in videos:
        file.write(_opcodes(youtube_id.decode()) + _opcodes(labels) + pickle.SETITEM)
        written += youtube_id
    file.write(pickle.SETITEM + _opcodes("vocabulary") + _opcodes(names) + pickle.SETITEM)
    file.write(pickle.STOP)
    return np.frombuffer(written, "S11")


def _opcodes(value: object) -> bytes:
    """The value's pickle without its header and its STOP. Protocol 2 has no frames to mind."""
    return pickle.dumps(value, protocol=2)[2:-1]

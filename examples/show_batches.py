"""Shows one batch of each dataset in a data directory: python show_batches.py DATA_DIR"""

import logging
import sys
from pathlib import Path

import tensorflow_datasets as tfds

import tfds_ingest

logging.getLogger("absl").setLevel(logging.ERROR)  # TFDS warns of its own deprecated calls.
data_dir = Path(sys.argv[1])
for info_file in sorted(data_dir.glob("*/*/*/dataset_info.json")):
    builder, config = info_file.parts[-4:-2]
    is_video = builder == "video_folder"
    decoders = {"video": tfds_ingest.ClipDecoder(num_frames=8, size=32)} if is_video else None
    dataset = tfds.load(
        f"{builder}/{config}",
        split="train",
        data_dir=data_dir,
        decoders=decoders,
        read_config=tfds.ReadConfig(try_autocache=False),  # One batch would not fill the cache.
    )
    if builder == "rating_sequences":
        batches = tfds_ingest.padded_batch(dataset, 2)
    else:
        batches = dataset.padded_batch(2)
    print(f"\n{builder}/{config}")
    for name, value in next(batches.as_numpy_iterator()).items():
        shown = value.tolist() if value.size <= 12 and value.dtype != "float32" else ""
        print(f"  {name:20} {value.dtype!s:8} {list(value.shape)!s:20} {shown}")

"""What workers import when they first need it. The server of `quick_workers` does so once."""

import gc
import importlib

from PIL import Image

for name in (
    "av",
    "numpy.ma",
    "polars",
    "pyarrow.compute",
    "pyarrow.csv",
    "pyarrow.parquet",
    "tests.quick_workers",
    "tfds_ingest.formats.tables",
    "tfds_ingest.video_folder.decode.opening",
    "tfds_ingest.video_folder.storage.h264",
    "tfds_ingest.video_folder.storage.jpeg",
):
    importlib.import_module(name)
Image.init()
gc.freeze()

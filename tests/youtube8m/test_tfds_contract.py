"""TFDS's own checks of a builder, for every config."""

import tensorflow_datasets as tfds

from tests.helpers import DUMMY
from tfds_ingest import Youtube8m, Youtube8mFrames


class Youtube8mTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = Youtube8m
    EXAMPLE_DIR = DUMMY / "youtube8m"
    SPLITS = {"train": 4, "validation": 2, "test": 1}


class Youtube8mFramesTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = Youtube8mFrames
    EXAMPLE_DIR = DUMMY / "youtube8m_frames"
    SPLITS = {"train": 4, "validation": 2, "test": 1}

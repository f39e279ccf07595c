"""TensorFlow Datasets builders for your own files. Importing this package registers them."""

from tfds_ingest.balanced_images.balanced_images_dataset_builder import BalancedImages
from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.options import IngestConfig, option
from tfds_ingest.core.api.plan import Bad, Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.image_folder.image_folder_dataset_builder import ImageFolder
from tfds_ingest.loading.dataset import Dataset
from tfds_ingest.loading.loader import Loader
from tfds_ingest.loading.padded_batch import padded_batch
from tfds_ingest.loading.padding import pad_collate
from tfds_ingest.rating_sequences.attachments import interactions, item_ids, item_table, user_ids
from tfds_ingest.rating_sequences.ranking import ranking_metrics, ranks, sample_negatives
from tfds_ingest.rating_sequences.rating_sequences_dataset_builder import RatingSequences
from tfds_ingest.reading.batches import collate
from tfds_ingest.reading.image_decoder import ImageDecoder
from tfds_ingest.reading.multi_hot import MultiHot
from tfds_ingest.svhn_semisupervised.svhn_semisupervised_dataset_builder import SvhnSemisupervised
from tfds_ingest.video_folder.clip_decoder import ClipDecoder
from tfds_ingest.video_folder.video_folder_dataset_builder import VideoFolder
from tfds_ingest.youtube8m.quantization import dequantize
from tfds_ingest.youtube8m.youtube8m_dataset_builder import Youtube8m
from tfds_ingest.youtube8m_frames.youtube8m_frames_dataset_builder import Youtube8mFrames

__all__ = [
    "Bad",
    "BadInput",
    "BalancedImages",
    "ClipDecoder",
    "Dataset",
    "ImageDecoder",
    "ImageFolder",
    "IngestBuilder",
    "IngestConfig",
    "IngestError",
    "Job",
    "Loader",
    "MultiHot",
    "Plan",
    "RatingSequences",
    "Source",
    "SvhnSemisupervised",
    "VideoFolder",
    "Work",
    "Youtube8m",
    "Youtube8mFrames",
    "collate",
    "dequantize",
    "interactions",
    "item_ids",
    "item_table",
    "option",
    "pad_collate",
    "padded_batch",
    "ranking_metrics",
    "ranks",
    "sample_negatives",
    "user_ids",
]

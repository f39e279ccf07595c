"""Where `tfds-ingest export` finds this builder's classic layout."""

from tfds_ingest.images.export import export

__all__ = ["export"]

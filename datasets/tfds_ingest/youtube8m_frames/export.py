"""The classic layout is that of youtube8m."""

from tfds_ingest.youtube8m.export import export

__all__ = ["export"]

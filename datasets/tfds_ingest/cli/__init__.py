"""The tfds-ingest command."""

"""URL checksums for the download manager of TFDS."""

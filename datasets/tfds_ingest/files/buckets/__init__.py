"""`s3://` and `gs://`: requests, files, paths for TFDS, a lock and a commit."""

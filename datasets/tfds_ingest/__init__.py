"""TensorFlow Datasets builders for your own files."""

"""`Dataset` and `Loader`: from the records of a built dataset to training batches."""

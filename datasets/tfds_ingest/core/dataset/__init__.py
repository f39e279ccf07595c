"""A stored dataset: finding it, reading it, and telling whether it is whole and current."""

"""A module for each format of boxes. Its `read` gives what the format's files say, or None."""

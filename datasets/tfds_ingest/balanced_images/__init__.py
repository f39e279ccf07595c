"""A class-balanced dataset from folders of images."""

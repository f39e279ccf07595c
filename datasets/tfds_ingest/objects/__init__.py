"""Boxes and masks for `image_folder`: from the files as they are shipped to the stored features."""

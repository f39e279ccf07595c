"""Puts images and videos in splits, so that no group and no copy is in two."""

"""Masks: which files they are, what their pixels mean, and how they are stored."""

"""Decodes a video into timed, upright frames."""

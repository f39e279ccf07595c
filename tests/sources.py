"""Writes small sources."""

import io
import json

import numpy as np
from PIL import Image


def write(root, media="", files=None, medium=lambda name: b"x"):
    """`media` has names apart by spaces, or is a list, and `medium` gives the contents of each.

    One of the other `files` is bytes, text, pixels for a PNG, or a JSON value.
    """
    names = media.split() if isinstance(media, str) else media
    for name, contents in ({name: medium(name) for name in names} | (files or {})).items():
        if isinstance(contents, np.ndarray):
            contents = Image.fromarray(contents)
        if isinstance(contents, Image.Image):
            contents.save(file := io.BytesIO(), "PNG")
            contents = file.getvalue()
        elif not isinstance(contents, bytes):
            contents = (contents if isinstance(contents, str) else json.dumps(contents)).encode()
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(contents)
    return root

"""Small pictures of the first clusters of copies, which the report's page shows side by side.

They are stored with the dataset, because a copy that was left out is in none of its shards.
"""

import base64
import io
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PIL import Image

from tfds_ingest.core.api.source import Source

FILE = "copies.json"

_CLUSTERS, _MEMBERS = 40, 4
_SIZE = 160, 120


def of_picture(data: bytes) -> str:
    """A JPEG in base64, of a picture as a dataset stores it."""
    buffer = io.BytesIO()
    with Image.open(io.BytesIO(data)) as image:
        image.thumbnail(_SIZE, Image.Resampling.BILINEAR, reducing_gap=1)
        Image.frombytes(image.mode, image.size, image.tobytes()).save(buffer, "JPEG")
    return base64.b64encode(buffer.getvalue()).decode()


def attachments(
    source: Source,
    clusters: Sequence[Sequence[int]],
    previews_of: Callable[[list[int]], Sequence[str]],
    content_of: Callable[[int], str],
) -> dict[str, bytes]:
    """The file has the contents of each cluster, in the report's order, and a picture of each.

    An update takes pictures from the earlier file, as it does not encode a left-out copy again.
    """
    shown = [{n: content_of(n) for n in cluster[:_MEMBERS]} for cluster in clusters[:_CLUSTERS]]
    if not shown:
        return {}
    earlier = json.loads(source.previous(FILE) or "{}").get("pictures", {})
    wanted = {content: number for cluster in shown for number, content in cluster.items()}
    new = {content: number for content, number in wanted.items() if not earlier.get(content)}
    pictures = earlier | dict(zip(new, previews_of(list(new.values())), strict=True))
    values = {
        "clusters": [list(cluster.values()) for cluster in shown],
        "pictures": {content: pictures[content] for content in wanted},
    }
    return {FILE: json.dumps(values).encode()}


def read(values: Mapping[str, Any]) -> list[list[str]]:
    """The pictures of each cluster, from the JSON of the file."""
    return [[values["pictures"][own] for own in cluster] for cluster in values.get("clusters", ())]

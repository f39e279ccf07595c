"""Notices masks by their pixels where their names say nothing, so that they become no class."""

import random
import re
from collections.abc import Sequence

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.objects import pairing
from tfds_ingest.objects.masks import finding, pixels
from tfds_ingest.objects.masks.pixels import MaskValues
from tfds_ingest.objects.pairing import folder_of, stem_of

_MAY_BE_MASK = re.compile(r"\.(png|gif|bmp|tiff?)$|mask|truth", re.IGNORECASE)
_SAMPLE = 24
# A photo has more values than this, even in grey.
_MOST_CLASSES = 64


def refuse(source: Source, names: Sequence[str]) -> None:
    """Raises if a sample shows pictures of a few flat values, each beside a photo of its size."""
    likely = list(filter(_MAY_BE_MASK.search, names))
    sample = random.Random(0).sample(likely, min(len(likely), _SAMPLE))
    enough = max(len(sample) // 4, 2)
    if len(twins := _twins(sample, names)) < enough:
        return
    looks, _ = pixels.look(source, sorted({*twins, *twins.values()}))
    flat = [name for name in twins if name in looks and _is_flat(looks[name])]
    pairs = {
        mask: image
        for mask in sorted(flat)
        if (look := looks.get(image := twins[mask]))
        and (look.height, look.width) == (looks[mask].height, looks[mask].width)
        and not _is_flat(look)
    }
    if len(pairs) >= enough and 4 * len(pairs) >= 3 * len(flat):
        mask, image = next(iter(pairs.items()))
        raise IngestError(
            f"{mask} looks like the mask of {image}: it has that name and size, and only a few "
            f'values. So do others. Set masks="{_globs(pairs, names)}" to store them as masks, or '
            'masks="" if they are images of their own.'
        )


def _twins(sample: list[str], names: Sequence[str]) -> dict[str, str]:
    """For each of the sample, an image that `masks` would pair it with. Another format leads."""
    # Splitting a million names into words would take seconds.
    if not (words := {re.escape(key[-1]) for key in map(finding.without_suffix, sample) if key}):
        return {}
    hint = re.compile("|".join(words))
    near = [name for name in names if hint.search(stem_of(name).lower())]
    paired = finding.by_stems(sample, near, by_numbers=False).masks
    pairs = [(mask, image) for image, own in paired.items() for mask in own]
    return dict(sorted(pairs, key=lambda pair: pair[0][-4:] != pair[1][-4:]))


def _is_flat(look: MaskValues) -> bool:
    is_soft_grey = look.is_two_tone and bool(look.values)
    return is_soft_grey or 0 < len(look.counts) <= _MOST_CLASSES


def _globs(pairs: dict[str, str], names: Sequence[str]) -> str:
    """The masks' folders, with those of the other splits, or else the end of their names."""

    def kind(part: str) -> tuple[str, ...]:
        return tuple(word for word in pairing.words(part) if word not in SPLIT_NAMES)

    kinds, endings = set(), set()
    for mask, image in pairs.items():
        theirs = folder_of(image).split("/")
        if own := [part for part in folder_of(mask).split("/") if part not in theirs]:
            kinds.add(kind(own[0]))
        else:
            endings.add("*" + mask.rpartition(stem_of(image))[2])
    parts = {part for folder in set(map(folder_of, names)) for part in folder.split("/")}
    return ",".join(sorted({part for part in parts if kind(part) in kinds} | endings))

"""Which way up, and at what size, an image was annotated.

A photo with an EXIF orientation has two frames: its pixels as they are stored, and the upright
picture that viewers show. Tools differ in which of them they draw on.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.formats import image_files
from tfds_ingest.objects import geometry
from tfds_ingest.objects.annotations import Annotation
from tfds_ingest.objects.geometry import Size

Frame = Literal["upright", "stored"]

# A box that reaches further out of a frame, as a share of its side, was not drawn on it.
_SLACK = 0.02


class PictureSize(NamedTuple):
    """An image's upright size, and the orientation that gives it."""

    height: int
    width: int
    orientation: int

    def size(self, frame: Frame) -> tuple[int, int]:
        is_swapped = frame == "stored" and geometry.is_sideways(self.orientation)
        return (self.width, self.height) if is_swapped else (self.height, self.width)

    def frames_of(self, size: Size) -> set[Frame]:
        """The frames that have the shape of a mask, or of a stated size."""
        return {own for own in _FRAMES if geometry.have_one_shape(size, self.size(own))}


_FRAMES: tuple[Frame, Frame] = ("upright", "stored")


def measure(source: Source, names: Sequence[str]) -> tuple[dict[str, PictureSize], dict[str, str]]:
    """The size of each image that has one, and the fault of each other."""
    found = list(zip(names, source.probe(_measure, names, head_only=True), strict=True))
    faults = {name: str(own) for name, own in found if isinstance(own, BadInput)}
    return {name: PictureSize(*own) for name, own in found if name not in faults}, faults


def _measure(work: Work, job: Job) -> list[int]:
    with job.open(work.name) as file:
        return list(image_files.measure(file))


def possible(row: Annotation, header: PictureSize, in_fractions: bool) -> set[Frame]:
    """The frames that an annotation could be drawn on. None if its size and its boxes disagree."""
    stated = (row.size and header.frames_of(row.size)) or set(_FRAMES)
    if in_fractions or (row.size and sorted(row.size) != sorted(header.size("upright"))):
        return stated
    holding = {frame for frame in _FRAMES if _holds(header.size(frame), row)}
    return stated & (holding or stated)


def settle(
    options: Mapping[str, set[Frame]], drawn_on: Frame | None, what: str, doubts: list[str]
) -> dict[str, Frame]:
    """The frame of each turned image, from those that it could have.

    A half turn or a mirror shows nothing, so such an image goes with the others if they agree.
    """
    shown = {frame for own in options.values() if len(own) == 1 for frame in own}
    usual = drawn_on or (min(shown) if len(shown) == 1 and all(options.values()) else None)
    unclear = [name for name, own in options.items() if len(own) != 1]
    if unclear and usual is None:
        doubts.append(
            f"{len(unclear):,} image(s) have an EXIF orientation, and nothing shows which way up "
            f"their {what} were drawn: {some_of(unclear, 3)}. Set `drawn_on` to upright if the "
            "tool showed them as a photo viewer does, as most do, or to stored if it ignored "
            "EXIF. The page of `tfds-ingest inspect` shows whether they then fit."
        )
    return {
        name: min(own) if len(own) == 1 else usual or "upright" for name, own in options.items()
    }


def _holds(size: Size, row: Annotation) -> bool:
    boxes = (geometry.in_fractions(box.corners, size) for box in row.boxes)
    return all(geometry.overhang(box) <= _SLACK for box in boxes)

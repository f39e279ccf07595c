"""What the readers of boxes return."""

import collections
import dataclasses
import re
from typing import NamedTuple

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.labels.layout import Row, Sheet
from tfds_ingest.objects.geometry import Corners, Size, Spelling

_SMALL_NUMBER = re.compile(r"0|[1-9][0-9]{0,3}")


class DrawnBox(NamedTuple):
    """One object. `label` is the name of its class."""

    corners: Corners
    label: str
    is_crowd: bool = False
    is_difficult: bool = False


@dataclasses.dataclass(slots=True)
class Annotation:
    """What one file says of one image.

    Attributes:
      image: Its name in the source.
      where: The file, for messages.
      size: The height and width that the file states.
      split: None leaves it to lists and folders.
      fault: Why the image is bad input. Using it without one of its boxes would teach a model
        that the object is background.
      table_row: Its first row in a table, which has its group and its other cells.
    """

    image: str
    where: str
    boxes: list[DrawnBox] = dataclasses.field(default_factory=list)
    size: Size | None = None
    split: str | None = None
    fault: str | None = None
    table_row: Row | None = None


@dataclasses.dataclass
class Annotations:
    """What the files of one format say.

    Attributes:
      format: Its name, for the report.
      spelling: What a box's numbers were taken to mean.
      files: Those that gave boxes.
      classes: The names of the objects' classes, in the publisher's order.
      has_names: False if the classes are bare numbers.
      category_ids: The publisher's id of each class, for each split whose file lists them.
      image_ids, captions: By image.
      sheets: The tables whose other columns say something of whole images.
      is_upright: Whether the format's own tools turn a photo upright before they draw on it.
      omits_empty: Whether the format says nothing of an image with no object.
      splits: The splits of each image, where a file other than its annotation gives them.
      missing: Annotations whose image is absent.
      taken: Further files that were read, such as class names.
      ignored: Files that were passed over, by reason.
      not_stored: How many polygons and keypoint sets there were.
      remarks: For the report.
    """

    format: str
    spelling: Spelling
    files: list[str] = dataclasses.field(default_factory=list)
    rows: list[Annotation] = dataclasses.field(default_factory=list)
    classes: list[str] = dataclasses.field(default_factory=list)
    has_names: bool = True
    category_ids: dict[str, dict[str, int | str]] = dataclasses.field(default_factory=dict)
    image_ids: dict[str, int | str] = dataclasses.field(default_factory=dict)
    captions: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    sheets: list[Sheet] = dataclasses.field(default_factory=list)
    is_upright: bool = False
    omits_empty: bool = False
    splits: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    missing: list[Bad] = dataclasses.field(default_factory=list)
    taken: list[str] = dataclasses.field(default_factory=list)
    ignored: dict[str, list[str]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(list)
    )
    not_stored: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    remarks: list[str] = dataclasses.field(default_factory=list)

    @property
    def all_files(self) -> list[str]:
        return [*self.files, *self.taken, *(name for own in self.ignored.values() for name in own)]

    @property
    def is_for_each_image(self) -> bool:
        return self.format in ("voc", "yolo")

    def gather_classes(self) -> None:
        """Lists the classes of a format that has no list of them. Whole numbers keep their value.

        Names are typed anew for each box, so `Car` is `car`. Single letters do differ by case.
        """
        counts = collections.Counter(box.label for row in self.rows for box in row.boxes)
        usual: dict[str, str] = {}
        respelled = {}
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            if (own := usual.setdefault(name.lower() if name[1:] else name, name)) != name:
                respelled[name] = own
                self.remarks.append(f"{counts[name]:,} object(s) called {name} count as {own}.")
        for row in self.rows if respelled else ():
            row.boxes = [b._replace(label=respelled.get(b.label, b.label)) for b in row.boxes]
        self.classes = sorted(usual.values())
        if self.classes and all(map(_SMALL_NUMBER.fullmatch, self.classes)):
            self.classes = [str(number) for number in range(max(map(int, self.classes)) + 1)]
            self.has_names = False


def stated_size(height: object, width: object) -> Size | None:
    """Tools that could not open a picture write 0, or nothing."""
    try:
        size = float(height), float(width)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    return size if all(0 < side < 1e9 for side in size) else None


def is_set(flag: object) -> bool:
    """Reads a flag such as `iscrowd` or `difficult`, however it is written."""
    return bool(flag) and str(flag).strip().lower() in ("1", "1.0", "true", "yes")

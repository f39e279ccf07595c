"""What the pixels of a source's masks mean. That is decided once, from all the masks."""

import dataclasses
from collections.abc import Mapping, Sequence

from tfds_ingest.core.api.plan import storable_names
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.objects import numbering
from tfds_ingest.objects.masks.class_tables import ClassTable
from tfds_ingest.objects.masks.pixels import GREY, MaskValues, Recoding, ignore_value

_TWO_CLASSES = ["background", "foreground"]
_IGNORED = ("ignore", "ignored", "void", "unlabeled", "unlabelled", "border")
_WHITE = 255 * GREY
# A colour that a table lacks is a flaw of one file if it covers less than this share of it.
_SPECKS = 0.01


@dataclasses.dataclass
class Masks:
    """The masks of a source. All mappings are by image.

    Attributes:
      names: Of the classes.
      recodings: How each mask that can be used is stored.
      faults: Why each other image is bad input.
    """

    contents: Mapping[str, MaskValues]
    names: list[str]
    is_wide: bool = False
    recodings: dict[str, Recoding] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)
    remark: str = ""

    def present(self, image: str) -> set[int]:
        """The numbers of the classes in an image's mask."""
        if image not in self.recodings:
            return set()
        mask, (by, pairs, *_) = self.contents[image], self.recodings[image]
        if by == "tone":
            greys = [colour & 255 for colour in mask.colours] or mask.values or [0, 255]
            return {int(grey >= 128) for grey in greys}
        numbers = dict(pairs)
        return {numbers.get(v, v) for v in mask.values} if by == "value" else {*numbers.values()}


def decide(
    masks: Mapping[str, MaskValues], table: ClassTable | None, earlier: Sequence[str]
) -> Masks:
    """`masks` is by image. `earlier` has the classes of the old dataset. Raises for a doubt."""
    if table and table.by_colour and _are_colours(masks, table):
        return _by_colour(masks, table, earlier)
    names = table.names if table and not table.by_colour else {}
    colours = {colour for mask in masks.values() for colour in _colours(mask) or [-1]}
    is_binary = (_WHITE in colours and colours <= {0, _WHITE}) or _are_soft(masks)
    if is_binary and set(names) <= {0, 1, 255} and len(earlier) <= 2:
        return _by_tone(masks, names, earlier)
    _refuse_colours(masks)
    if 255 not in names:
        _refuse_two_whites(masks)
    return _by_value(masks, table if names else None, earlier)


def _colours(mask: MaskValues) -> list[int]:
    return mask.colours or [_WHITE if value == 65_535 else value * GREY for value in mask.values]


def _are_colours(masks: Mapping[str, MaskValues], table: ClassTable) -> bool:
    """Whether a table of colours is about these masks. Some ship it beside masks of numbers."""
    return any(not mask.values for mask in masks.values()) or all(
        colour in table.names or value == 255
        for mask in masks.values()
        for value, colour in zip(mask.values, _colours(mask), strict=True)
    )


def _are_soft(masks: Mapping[str, MaskValues]) -> bool:
    """Whether they are black and white, and were smoothed or saved as JPEG."""
    if not all(mask.is_two_tone for mask in masks.values()):
        return False
    colours = {colour for mask in masks.values() for colour in _colours(mask)}
    light = [colour for colour in colours if colour % GREY == 0 and colour >= 128 * GREY]
    return len(light) >= (1 if any(mask.is_lossy for mask in masks.values()) else 3)


def _by_tone(
    masks: Mapping[str, MaskValues], names: dict[int, str], earlier: Sequence[str]
) -> Masks:
    given = [names.get(0, _TWO_CLASSES[0]), names.get(255) or names.get(1, _TWO_CLASSES[1])]
    if earlier and list(earlier) == ["0", "1"]:
        raise _meaning_changed("only 0 and 255 are left, so 255 would be a class and not ignored")
    classes = Masks(masks, given, recodings=dict.fromkeys(masks, Recoding("tone")))
    classes.remark = "The masks are black and white: black is class 0, and white is class 1."
    if any(len(mask.counts) not in (1, 2) for mask in masks.values()):
        classes.remark += " Their soft edges are cut at half the brightness."
    return classes


def _refuse_colours(masks: Mapping[str, MaskValues]) -> None:
    if lossy := [mask.name for mask in masks.values() if mask.is_lossy]:
        raise IngestError(
            f"{len(lossy):,} mask(s), such as {lossy[0]}, are saved with loss and are not black "
            'and white, so their classes are blurred. Export them as PNG, or set masks="" if '
            "they are no masks."
        )
    # A palette's places are classes only if they mean the same in every file.
    palette: dict[int, int] = {}
    for mask in masks.values():
        places = zip(mask.values, mask.colours, strict=False)
        if not mask.values or any(palette.setdefault(v, colour) != colour for v, colour in places):
            raise IngestError(
                f"The mask {mask.name} has colours ({_listed(mask.colours)}), and no table says "
                "which class each is. Add a file class_dict.csv with the columns name, r, g, b "
                'and a row of a name and three whole numbers for each class, or set masks="" if '
                "they are no masks."
            )


def _refuse_two_whites(masks: Mapping[str, MaskValues]) -> None:
    """Two-class masks from two tools: some mark the class with 1, and the others with 255.

    A single mask may well have nothing but background and pixels to ignore.
    """
    ones, whites = ([mask.name for mask in masks.values() if v in mask.values] for v in (1, 255))
    is_binary = all(set(mask.values) <= {0, 1, 255} for mask in masks.values())
    if is_binary and ones and len(whites) > 1 and set(ones).isdisjoint(whites):
        raise IngestError(
            f"{len(whites):,} masks, such as {whites[0]}, have only 0 and 255, and the others, "
            f"such as {ones[0]}, only 0 and 1. If 1 and 255 are one class, save all masks with "
            "the same value. If not, add a file _classes.csv with the columns `Pixel Value, "
            "Class` and a row for each value; the name `ignore` makes 255 no class."
        )


def _by_colour(masks: Mapping[str, MaskValues], table: ClassTable, earlier: Sequence[str]) -> Masks:
    listed = [name for name in dict.fromkeys(table.names.values()) if name.lower() != "ignore"]
    names, number_of = numbering.keep(storable_names(listed), earlier)
    classes = Masks(masks, names, is_wide=len(names) > 255)
    ignore = ignore_value(classes.is_wide)
    for image, mask in masks.items():
        colours = _colours(mask)
        counts = dict(zip(colours, mask.counts, strict=True))
        border = [c for v, c in zip(mask.values, colours, strict=False) if v == 255]
        unknown = [colour for colour in colours if colour not in (*table.names, *border)]
        problem = f"has the colours {_listed(unknown)}, which {table.file} lacks"
        if not colours or sum(map(counts.__getitem__, unknown)) > _SPECKS * sum(mask.counts):
            raise IngestError(
                f"The mask {mask.name} {problem}. Add a row for each to that table; the name "
                "`ignore` makes it no class. If the masks were smoothed or saved as JPEG, export "
                "them anew."
            )
        if unknown:
            classes.faults[image] = f"its mask {mask.name} {problem}"
        else:
            numbers = tuple((c, number_of.get(table.names.get(c, ""), ignore)) for c in colours)
            classes.recodings[image] = Recoding("colour", numbers, is_wide=classes.is_wide)
    return classes


def _by_value(
    masks: Mapping[str, MaskValues], table: ClassTable | None, earlier: Sequence[str]
) -> Masks:
    values = {value for mask in masks.values() for value in mask.values}
    named = dict(table.names) if table else {}
    is_wide = max(values | set(named), default=0) > 255 or len(earlier) > 255
    ignore = ignore_value(is_wide)
    if named.get(ignore, "").lower() in _IGNORED:
        del named[ignore]
    if table and (unknown := sorted(values - {0, ignore} - set(named))):
        place = next(mask.name for mask in masks.values() if unknown[0] in mask.values)
        raise IngestError(
            f"The masks have the value(s) {some_of(unknown)}, as {place} does, which {table.file} "
            f"lacks: it has {some_of(list(named), 8)}. Add a row for each to that table."
        )
    if list(earlier) == _TWO_CLASSES and 255 in values and 255 not in named and len(values) > 2:
        raise _meaning_changed("they have further values, so 255 would be ignored and no class")
    last = max((values | set(named)) - {ignore}, default=0)
    slots = {value: named.get(value, str(value)) for value in range(last + 1)}
    slots |= {ignore: named[ignore]} if ignore in named else {}
    if table:
        names, number_of = numbering.keep(storable_names(list(slots.values())), earlier)
        numbers = dict(zip(slots, number_of.values(), strict=True))
    else:
        names, numbers = [*earlier, *list(slots.values())[len(earlier) :]], {}
    classes = Masks(masks, names, is_wide)
    for image, mask in masks.items():
        moved = tuple((v, numbers[v]) for v in mask.values if numbers.get(v, v) != v)
        classes.recodings[image] = Recoding("value", moved, is_wide=is_wide)
    if ignore in values and ignore not in named:
        classes.remark = f"In the masks, {ignore} marks pixels to ignore."
    return classes


def _meaning_changed(reason: str) -> IngestError:
    return IngestError(
        f"The masks no longer mean what they did in this dataset: {reason}. Build it anew under "
        "another name, or add a file _classes.csv with the columns `Pixel Value, Class`."
    )


def _listed(colours: list[int]) -> str:
    return some_of([tuple(colour.to_bytes(3)) for colour in colours], 4) or "of a photo"

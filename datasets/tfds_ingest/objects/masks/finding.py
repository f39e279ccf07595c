"""Tells the masks among a source's pictures, and the image of each."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Sequence

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.labels.options import matches
from tfds_ingest.objects import pairing
from tfds_ingest.objects.pairing import MASK_WORDS, folder_key, folder_of, stem_of

Key = tuple[str, ...]

_HINT = re.compile("ann|gt|label|mask|seg|trimap|truth")  # Is in each of the words for masks.
_NUMBERED_MASK = re.compile(r"(?<=mask)[-_ ]\d+$", re.IGNORECASE)


@dataclasses.dataclass
class Pairs:
    """
    Attributes:
      masks: Those of each image that has any. More than one is a fault.
      orphans: Masks whose image is absent.
      others: Pictures of another kind beside the masks, such as Cityscapes' coloured ones.
    """

    masks: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    orphans: list[str] = dataclasses.field(default_factory=list)
    others: list[str] = dataclasses.field(default_factory=list)

    @property
    def files(self) -> set[str]:
        return {*self.orphans, *self.others, *(m for own in self.masks.values() for m in own)}


def by_convention(names: Sequence[str], doubts: list[str]) -> Pairs:
    """A mask's path is its image's, with a word such as `masks`, `annot` or `gt` in it."""
    marked = [name for name in names if _HINT.search(name.lower()) and marks(name)]
    if not marked:
        return Pairs()
    by_key = collections.defaultdict(list)
    keys = set(map(_folder_words, marked))
    for name in names:
        if (key := _folder_words(name)) in keys:
            by_key[key, _stem_key(name)].append(name)

    def images_of(mask: str, stem: Key) -> list[str]:
        namesakes = by_key.get((folder_key(folder_of(mask)), stem), [])
        fewest = min(map(marks, namesakes), default=0)
        return [name for name in namesakes if marks(name) == fewest < marks(mask)]

    pairs = _paired(marked, [_stem_key, without_suffix], images_of)
    if not pairs.masks:
        _check_folders(names, marked, doubts)
        return Pairs()
    for mask in [name for name in pairs.orphans if _NUMBERED_MASK.search(stem_of(name))]:
        for image in images_of(mask, _stem_key(mask)[:-1]):  # x_mask_1 is a further mask of x.
            pairs.masks.setdefault(image, []).append(mask)
    plain = max(map(marks, pairs.masks))
    _sort_out(pairs, [name for name in pairs.orphans if marks(name) > plain])
    _check_kinds(pairs, doubts)
    return pairs


def by_option(names: Sequence[str], option: str, doubts: list[str]) -> Pairs:
    """The files that `masks` names. Stems pair them, or failing that the numbers in those."""
    globs = [glob.strip().replace("\\", "/").strip("/") for glob in option.split(",")]
    globs = [own.removeprefix("./") for glob in globs if glob for own in (glob, f"{glob}/*")]
    masks = [name for name in names if any(matches(name, glob) for glob in globs)]
    if not globs:
        return Pairs()
    if not masks or len(masks) == len(names):
        raise IngestError(
            f"`masks` is {option!r}, which fits {'every' if masks else 'no'} picture. Give the "
            "masks' folder inside the source, or a glob such as '*_seg.png'. The folders with "
            f"pictures are {some_of(sorted({folder_of(name) or '.' for name in names}), 8)}."
        )
    pairs = by_stems(masks, sorted(set(names) - set(masks)), by_numbers=True)
    if not pairs.masks:
        raise IngestError(
            f"No mask of `masks` has an image of the same stem: one is {masks[0]}, and an image "
            f"is {min(set(names) - set(masks))}. Give each mask the stem of its image."
        )
    _check_kinds(pairs, doubts)
    return pairs


def by_stems(masks: list[str], names: Sequence[str], *, by_numbers: bool) -> Pairs:
    """Pairs known masks, wherever they lie, with the nearest of their namesakes among `names`."""
    by_stem = collections.defaultdict(list)
    for name in names:
        by_stem[_stem_key(name)].append(name)
        if by_numbers:
            by_stem[_digits(name)].append(name)

    def images_of(mask: str, stem: Key) -> list[str]:
        namesakes = [name for name in by_stem.get(stem, []) if name != mask]
        found = [name for name in namesakes if _splits(name) >= _splits(mask)]
        found = found or [name for name in namesakes if not _splits(name)]
        fewest = min(map(marks, found), default=0)
        found = [name for name in found if marks(name) == fewest]
        shared = [len({*_folder_words(name)} & {*_folder_words(mask)}) for name in found]
        found = [name for name, count in zip(found, shared, strict=True) if count == max(shared)]
        return pairing.nearest(found, mask)

    return _paired(masks, [_stem_key, without_suffix, *[_digits] * by_numbers], images_of)


def marks(name: str) -> int:
    """How many words of a path say that it is a mask. A folder above all files may have some."""
    return _marks(folder_of(name)) + _marks(stem_of(name))


def may_be_classes(mask: str) -> bool:
    """Whether its folder could as well be a class, as `face_mask` beside `face` is."""
    own = pairing.without_roles(folder_of(mask).rpartition("/")[2])
    return bool(set(own) - set(SPLIT_NAMES.values()))


def _paired(
    masks: list[str],
    keys: list[Callable[[str], Key]],
    images_of: Callable[[str, Key], list[str]],
) -> Pairs:
    """Tries the keys in turn. A looser one pairs only images that are still without a mask."""
    pairs = Pairs(orphans=masks)
    for key in keys:
        settled, waiting, pairs.orphans = set(pairs.masks), pairs.orphans, []
        for mask in waiting:
            images = [image for image in images_of(mask, key(mask)) if image not in settled]
            images = [image for image in images if stem_of(image) == stem_of(mask)] or images
            for image in images:
                pairs.masks.setdefault(image, []).append(mask)
            if not images:
                pairs.orphans.append(mask)
    return pairs


def _sort_out(pairs: Pairs, unpaired: list[str]) -> None:
    """A file that is named as the paired masks are has lost its image. Others are no masks."""
    paired = [mask for own in pairs.masks.values() for mask in own]
    kinds = {(folder_of(mask), _kind(mask)) for mask in paired}
    unpaired = sorted(set(unpaired) - set(paired))
    pairs.orphans = [name for name in unpaired if (folder_of(name), _kind(name)) in kinds]
    pairs.others = sorted(set(unpaired) - set(pairs.orphans))


def _check_kinds(pairs: Pairs, doubts: list[str]) -> None:
    several = {image: own for image, own in pairs.masks.items() if len(own) > 1}
    if several and 2 * len(several) > len(pairs.masks):
        image, own = next(iter(several.items()))
        folder = folder_of(own[0])
        choice = folder if folder != folder_of(own[1]) else "*" + own[0].split(stem_of(image))[-1]
        doubts.append(
            f"{len(several):,} image(s) have several masks: {image} has {some_of(own, 3)}. "
            f'Choose one kind with `masks`, as in masks="{choice}".'
        )


def _check_folders(names: Sequence[str], marked: list[str], doubts: list[str]) -> None:
    """Folders that are called just `images` and `masks` are no classes, whatever they hold."""
    plain = {folder_key(own): own for own in set(map(folder_of, names)) if not _marks(own)}
    twins = {
        folder: twin
        for folder in sorted(set(map(folder_of, marked)))
        # `train/mask/` beside pictures in `train/` is a class among strays.
        if (twin := plain.get(folder_key(folder))) and not f"{folder}/".startswith(f"{twin}/")
        if not may_be_classes(f"{folder}/")
    }
    if twins:
        folder, twin = next(iter(twins.items()))
        choice = ",".join(dict.fromkeys(own.rpartition("/")[2] for own in twins))
        doubts.append(
            f"{folder}/ is named as the masks of {twin}/ would be, but no file of it has the stem "
            f'of an image. Set masks="{choice}" to pair them by the numbers in their names, or '
            'masks="" if they are no masks.'
        )


@functools.lru_cache(1 << 16)
def _marks(text: str) -> int:
    """VOC's SegmentationObject counts, though it is not the folder of an image's mask."""
    return sum(word in MASK_WORDS or "segmentation" in word for word in pairing.words(text))


def _kind(name: str) -> Key:
    return tuple(word for word in pairing.words(stem_of(name)) if word in MASK_WORDS)


def _stem_key(name: str) -> Key:
    """`x.jpg.png` is the mask of `x.jpg`."""
    stem = re.sub(r"\.(jpe?g|png|tiff?)$", "", stem_of(name), flags=re.IGNORECASE)
    return pairing.without_roles(stem)


def without_suffix(name: str) -> Key:
    """CamVid's masks end in `_L`."""
    key = _stem_key(name)
    return key[:-1] if key[1:] and key[-1].isalpha() else key


def _digits(name: str) -> Key:
    """DRIVE has 21_training and 21_manual1."""
    stem = stem_of(name)
    numbers = [word for word in pairing.words(stem) if word.isdecimal()]
    return "#", *(numbers or re.findall(r"\d+", stem) or [stem])


def _folder_words(name: str) -> Key:
    return folder_key(folder_of(name))


def _splits(name: str) -> set[str]:
    return set(_folder_words(name)) & set(SPLIT_NAMES.values())

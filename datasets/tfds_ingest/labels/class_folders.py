"""Reads splits and classes from folders: `<split>/<class>/`, `<class>/`, or none."""

import collections
import re
from collections.abc import Collection, Iterable, Mapping

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import some_of
from tfds_ingest.files.archives.listing import is_archive
from tfds_ingest.files.folders import MISSING, is_junk
from tfds_ingest.labels.layout import Findings, Folders, Place, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import (
    APART,
    HELD_OUT,
    SPLIT_NAMES,
    composed,
    is_filler,
    split_folders,
    split_in,
)
from tfds_ingest.labels.options import is_paperwork

Folder = tuple[str, ...]
_Counts = collections.Counter[Folder]  # How many media lie directly in each folder.

_PART = re.compile(
    r"((.*[\W_])?(part|shard|batch|chunk|images|imgs|videos|clips|data)|"
    rf"{'|'.join(SPLIT_NAMES)})[\W_]*[0-9]+(-of-[0-9]+)?",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?!class|label)(?:.*[-_.])?([0-9]+)(-of-[0-9]+)?", re.IGNORECASE)
_NO_MEDIUM = re.compile(
    r"\.(md|rst|pdf|docx?|html?|xml|ya?ml|toml|cfg|ini|log|db|py|ipynb|m|sh|bat|url|lnk|cache"
    r"|xmp|aae|srt|vtt|md5|sha[0-9]*|part|tmp|np[yz]|pkl|mat|pth?|h5|wav|mp3|flac|mp4|mov|avi)$"
    r"|:Zone\.Identifier$",
    re.IGNORECASE,
)
_SHARD = re.compile(r"(.*[\W_])?(shard|part|chunk)[\W_][a-z]{1,3}", re.IGNORECASE)
_COUNTED = re.compile(r"(?!class|label)(.+)[-_.](a[a-z]{1,2}|[0-9a-f]{2,})")
_STAND_IN = re.compile(r"(unknown|unlabell?ed|no.?label|dummy|all)(.?(class|classes))?", re.I)


def survey(media: Media, described: Collection[str], passed_over: str = "") -> Folders:
    """`described` has the media that have a sidecar. The folder `passed_over` means nothing."""
    given = media.config.split_map()
    parts = _numbered_parts(media, described) if given != {} else set()
    unmeant = {*parts, passed_over}
    folders = _tidied({path: _without(unmeant, path) for path in media.folders})
    counts = _Counts()
    for path, count in media.folders.items():
        counts[folders[path]] += count
    splits, doubts = _splits(counts, given)
    fitting = _places(counts, splits, media.nests)
    # Composed names, in the order of the folders' own spelling: a dataset keeps its numbers.
    spellings = {composed(name): name for name in sorted({p.label or "" for p in fitting.values()})}
    classes = sorted(filter(None, spellings), key=spellings.__getitem__)
    places = {
        path: Place(place.split, place.label and composed(place.label))
        for path, folder in folders.items()
        if (place := fitting.get(folder))
    }
    shapes = {"<split>/" * bool(splits) + "<class>/" * bool(p.label) for p in fitting.values()}
    shape = " and ".join(f"{start}<{media.noun}>" for start in sorted(shapes))
    has_classes = len(classes) > 1 and 2 * sum(map(counts.__getitem__, fitting)) > counts.total()
    return Folders(shape, classes, places, parts, bool(splits), has_classes, doubts)


def beside_cover(folders: Folders, media: Media) -> Folders:
    """The only archive beside a loose picture stands for a folder. Its classes lie in that."""
    if folders.classes or not media.config.archives:
        return folders
    tops = {name.partition("/")[0]: name for name in media.names if "/" in name}
    if len(tops) != 1 or not media.archive_stem(*tops.values()):
        return folders
    inside = survey(media, (), *tops)
    return inside if inside.has_classes else folders


def read(folders: Folders, media: Media, findings: Findings, rows: Iterable[Row] = ()) -> Reading:
    """A row for each medium that fits the folders, unless `rows` has one."""
    rows = list(rows)
    named, strays = {row.name for row in rows}, []
    for name in media.names:
        if name not in named:
            if place := folders.place(name):
                rows.append(Row(name, *place))
            else:
                strays.append(name)
    _count_unknown_files(folders, media, findings)
    findings.doubts += folders.doubts
    if len(folders.parts) > 1 and not folders.classes:
        remedy = "rename them" if folders.has_splits else "set `split_names` to ''"
        findings.remarks.append(
            f"{some_of(sorted(folders.parts), 3)} are taken for numbered parts. If they are "
            f"classes, {remedy}."
        )
    if folders.doubts:  # Whatever settles them gives the strays a place.
        findings.unused["its folder is in doubt"] += strays
    elif not rows or (len(strays) > len(rows) and not media.nests):
        unused = [
            f"{some_of(own, 3)} ({reason})" for reason, own in findings.ignored.items() if own
        ]
        raise media.refusal(
            f"Found no layout of {media.noun}s. Is the source one level too high or too low?"
            + "".join(f" Not used: {entry}." for entry in unused)
        )
    elif not media.nests:
        reason = f"it is not at {folders.shape}, as the others are; move it"
        findings.bad += [Bad(name, reason) for name in strays]
    return Reading(rows, folders=folders)


def _count_unknown_files(folders: Folders, media: Media, findings: Findings) -> None:
    """A file of an unknown kind among the class folders may be a medium, and so is bad input."""
    own = {path: place for path, place in folders.places.items() if place.label}
    beside = {path.rpartition("/")[0]: place for path, place in own.items()}
    for name in sorted(media.source.ignored if own else ()):
        folder, _, base = name.rpartition("/")
        is_other = _NO_MEDIUM.search(base) or is_paperwork(name) or is_archive(name)
        if is_other or any(map(is_junk, name.split("/"))):
            continue
        # A raw file, or an annotation, has the name of its picture. A number may be so by chance.
        key = base.rpartition(".")[0] or base
        if media.with_key(f"{folder}/{key}") if key.isdecimal() else media.like(key):
            continue
        place = own.get(folder) or (folder and beside.get(folder.rpartition("/")[0]))
        split = place.split if place else None
        if folders.has_splits and name.count("/") > 1:  # All of a split may be of such files.
            split = split or split_folders([top := name.partition("/")[0]]).get(top)
        reason = f"it is named as no {media.noun} is; give it its extension, or move it out"
        if not split and folder in beside and media.source.stat(name) == MISSING:
            split, reason = beside[folder].split, "it is a broken link; mend or remove it"
        if split:
            findings.bad.append(Bad(name, f"among the class folders, {reason}"))
            findings.bad_in[split, None] += 1
            media.source.ignored.discard(name)


def _places(counts: _Counts, splits: Mapping[str, str], nests: bool) -> dict[Folder, Place]:
    """Each split has its own depth, since a test folder often comes without classes."""
    start = 1 if splits else 0
    by_split: dict[str, _Counts] = collections.defaultdict(_Counts)
    inner = {}
    for folder, count in counts.items():
        if split := splits.get("".join(folder[:1])) if splits else "train":
            inner[folder] = split, folder[start:]
            by_split[split][folder[start:]] += count
    depths = {split: _depth(own, nests) for split, own in by_split.items()}
    places = {
        folder: Place(split, rest[0] if rest else None)
        for folder, (split, rest) in inner.items()
        if (min(len(rest), 1) if nests else len(rest)) == depths[split] <= 1
    }
    places = _without_stand_ins(places)
    classes = {composed(place.label) for place in places.values() if place.label}
    if len(classes) != 1:
        return places
    if nests and any(rest[1:] and rest[-1] != rest[0] for _, rest in inner.values()):
        return {}  # The only class would hold folders of its own.
    if is_filler(classes.pop()):
        return {folder: Place(place.split, None) for folder, place in places.items()}
    return places


def _without_stand_ins(places: dict[Folder, Place]) -> dict[Folder, Place]:
    """Keras and torchvision want a folder even without labels, as in `test/unknown/`."""
    labels = collections.defaultdict(set)
    for split, label in places.values():
        labels[split].add(label)
    train = labels.pop("train", set()) - {None}
    stand_ins = {
        Place(split, label)
        for split, (label, *others) in labels.items()
        if label and train and not others and label not in train
        if is_filler(label) or split_in(label) == split or _STAND_IN.fullmatch(label)
    }
    return {f: Place(p.split, None) if p in stand_ins else p for f, p in places.items()}


def _numbered_parts(media: Media, described: Collection[str]) -> set[str]:
    """Folders such as `part_0`, and those that `00000.tar` unpacks to, only divide a download."""
    parts = {name for path in media.folders for name in path.split("/") if _PART.fullmatch(name)}
    shards = set()
    for path, medium in {name.rpartition("/")[0]: name for name in media.names}.items():
        name, has_sidecar = path.rpartition("/")[2], medium in described
        digits = len(numbered[1]) if (numbered := _NUMBERED.fullmatch(name)) else 0
        if media.archive_stem(medium) != name:
            if digits >= 5 and has_sidecar:  # Class folders may be padded too, as in GTSRB.
                parts.add(name)
            continue
        if digits >= 3 or (digits and has_sidecar) or _SHARD.fullmatch(name):
            parts.add(name)
        if has_sidecar:
            shards.add(name)
    # Archives with sidecars may also be counted by letters or a hash, after one name.
    series = {(found[1], len(found[2])) if (found := _COUNTED.fullmatch(n)) else n for n in shards}
    return parts | shards if len(series) == 1 < len(shards) else parts


def _without(parts: Collection[str], path: str) -> Folder:
    """Of a part such as `train-00001`, only its split is left."""
    folder: list[str] = []
    for name in filter(None, path.split("/")):
        if name not in parts:
            folder.append(name)
        elif not split_folders(folder) and (split := split_in(name)):
            folder.append(split)
    return tuple(folder)


def _tidied(folders: dict[str, Folder]) -> dict[str, Folder]:
    """Turns `cat/train/` round, and undoubles the `seg_train/seg_train/` of an unpacked zip."""
    tops = {folder[0] for folder in folders.values() if folder}
    seconds = {"".join(folder[1:2]) for folder in folders.values() if folder}
    are_splits = len(tops) > 1 < len(seconds) and split_folders(seconds).keys() == seconds
    if are_splits and not split_folders(tops):
        return {path: (*f[1::-1], *f[2:]) for path, f in folders.items()}
    single = {folder[0] for folder in folders.values() if folder and folder[1:2] != folder[:1]}
    doubled = split_folders(tops).keys() - single
    return {path: f[1:] if f and f[0] in doubled else f for path, f in folders.items()}


def _splits(counts: _Counts, given: Mapping[str, str] | None) -> tuple[dict[str, str], list[str]]:
    """The split of each top folder, or nothing if they are classes, as train is beside car."""
    sizes, lead = collections.Counter[str](), collections.Counter[str]()
    for folder, count in counts.items():
        if folder:
            sizes[folder[0]] += count
            lead[folder[0]] += count if len(folder) > 1 else -count
    named = split_folders(sizes, given)
    if named.keys() == sizes.keys() or given == {} or sizes.keys() & (given or ()):
        return named, []
    deep = {top for top, count in lead.items() if count > 0}  # Most of theirs are in subfolders.
    if len(sizes) == len(deep) == 1 and split_in(top := min(deep)) == "train":
        return {top: "train"}, []  # Such as ILSVRC2012_img_train/<class>/.
    has_train = any(named.get(top) == "train" for top in deep)
    are_splits = (has_train and (len(deep) == 1 or len(named) > 1)) or (
        bool(deep & named.keys()) and sum(sizes[top] for top in named) >= 0.9 * sizes.total()
    )
    others = sorted(sizes.keys() - named.keys())
    others = [top for top in others if not (are_splits and APART.search(top))]
    unknown = _like_splits(counts, others, bool(named))
    if not unknown and (are_splits or len(set(named.values())) < 2):
        return named if are_splits else {}, []
    taken, advice = set(named.values()), []
    for top in sorted(unknown or named, key=lambda top: -sizes[top]):  # The largest is train.
        free = [split for split in ("train", "test", "validation") if split not in taken]
        taken.add(split := named.get(top) or split_in(top) or next(iter(free), "train"))
        advice.append(f"{top}={split}")
    return named, [
        f"The folders {some_of([f'{top}/' for top in sorted(sizes)])} could be splits or classes. "
        f"If they are splits, set `split_names` to '{','.join(advice)}', or as it should be "
        "(several may be train). If they are classes, set `split_names` to ''."
    ]


def _like_splits(counts: _Counts, tops: list[str], has_named: bool) -> list[str]:
    """Those of the top folders that hold the same folders as another, or say they are held out."""
    inside = collections.defaultdict(set)
    for folder in counts:
        if len(folder) > 1 and not is_filler(folder[1]):
            inside[folder[0]].add(folder[1].casefold())
    holders = collections.Counter(name for own in inside.values() for name in own)

    def is_alike(top: str) -> bool:
        # Folders of frames, such as video1, have the same names in every class.
        own = [name for name in inside[top] if has_named or not re.search("[0-9]", name)]
        return 2 * sum(holders[name] > 1 for name in own) > max(len(inside[top]), 2 - has_named)

    return [top for top in tops if is_alike(top) or (has_named and HELD_OUT.search(top))]


def _depth(counts: _Counts, nests: bool) -> int:
    """How many folders lie between a split and its media: 1 if it has classes."""
    if nests and len({folder[0] for folder in counts if folder}) > 1:
        return 1
    depths = collections.Counter[int]()
    for folder, count in counts.items():
        depths[min(len(folder), 1) if nests else len(folder)] += count
    return max(depths, key=lambda depth: (depths[depth], depth == 1, -depth))

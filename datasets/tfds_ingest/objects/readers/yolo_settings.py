"""What lies beside YOLO's label files: the YAML, or Darknet's list of names."""

import math
import re
from typing import Any, NamedTuple

import yaml

from tfds_ingest.core.api.plan import check_class_count, storable_names
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels.media import clean
from tfds_ingest.labels.names import class_name, split_in
from tfds_ingest.objects import pairing, split_lists
from tfds_ingest.objects.annotations import Annotations
from tfds_ingest.objects.inventory import Inventory

_NAMES_FILE = re.compile(r"(^|/)(classes\.txt|labels\.txt|[^/]*\.names|_darknet\.labels)$", re.I)
_SPLIT_KEYS = {"train": "train", "val": "validation", "valid": "validation", "test": "test"}
_LARGEST_YAML = 1 << 22


class Settings(NamedTuple):
    """The name of each class number, their file, and how many numbers follow the box of a pose."""

    names: dict[int, str]
    named_in: str
    keypoints: int


def has_names(name: str) -> bool:
    return bool(_NAMES_FILE.search(name))


def read(files: Inventory, found: Annotations) -> Settings:
    """Also gives `found` the splits of the YAML, and the files that were read."""
    yamls = files.ending_in(".yaml", ".yml")
    loaded = {name: own for name in files.chosen(yamls) or yamls if (own := _load(files, name))}
    lists = list(filter(has_names, files.others))
    found.taken += [*loaded, *lists]
    given = {name: _names(name, own["names"]) for name, own in loaded.items()} or {
        name: _names(name, _listed(files, name)) for name in files.chosen(lists) or lists
    }
    placed = {name: _splits(files, name, own, found) for name, own in loaded.items()}
    _check_agreement(files, given, "name the classes")
    _check_agreement(files, {name: own for name, own in placed.items() if own}, "split the images")
    found.splits = next(filter(None, placed.values()), {})
    keypoints = 0
    for name, own in loaded.items():
        try:
            keypoints = math.prod(map(int, own.get("kpt_shape") or [0]))
        except (TypeError, ValueError):
            raise IngestError(f"{name}: `kpt_shape` must be two numbers, as [17, 3].") from None
    named_in = next(iter(given), "")
    return Settings(given.get(named_in, {}), named_in, keypoints)


def _load(files: Inventory, name: str) -> dict[str, Any] | None:
    """A YAML that has `names`, with all its values as text.

    The base loader builds nothing from a tag, and keeps a class called `no` or `010` as it is.
    """
    if files.source.files[name].size > _LARGEST_YAML:
        return None
    written = text.read_text(files.source.read(name), files.config.encoding)
    if not re.search(r"""(^|[{,])\s*["']?names["']?\s*:""", written, re.MULTILINE):
        return None
    try:
        tokens = yaml.scan(written, yaml.BaseLoader)
        if tag := next((own for own in tokens if isinstance(own, yaml.TagToken)), None):
            raise IngestError(
                f"{name}:{tag.start_mark.line + 1} has a YAML tag (it starts with `!`), and tags "
                "are never followed. Write the value plainly."
            )
        loaded = yaml.load(written, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise IngestError(f"{name} is not valid YAML: {problem[:200]}. Mend it.") from error
    is_ours = isinstance(loaded, dict) and isinstance(loaded.get("names"), list | dict)
    return loaded if is_ours else None


def _listed(files: Inventory, name: str) -> dict[str, str]:
    """A name's line gives its number, also after a blank line."""
    return {str(number - 1): line for number, line in files.media.lines(name)}


def _names(file: str, given: list[Any] | dict[str, Any]) -> dict[int, str]:
    """A name for each number from 0. Those in a gap are named by their number."""
    pairs: list[Any] = list(given.items() if isinstance(given, dict) else enumerate(given))
    if not all(str(key).isdecimal() and isinstance(name, str) for key, name in pairs):
        raise IngestError(f"{file}: `names` must be a list of names, or map numbers to names.")
    known = {int(key): class_name(name) for key, name in pairs}
    check_class_count(count := max(known, default=-1) + 1, file)
    return dict(enumerate(storable_names([known.get(n, str(n)) for n in range(count)])))


def _check_agreement(files: Inventory, given: dict[str, Any], what: str) -> None:
    first = next(iter(given), "")
    if rivals := [name for name, own in given.items() if own != given[first]]:
        files.source.doubts.append(
            f"{some_of([first, *rivals])} {what} in different ways. Choose one, with the label "
            f'files: annotations="{first},*.txt".'
        )


def _splits(
    files: Inventory, name: str, loaded: dict[str, Any], found: Annotations
) -> dict[str, list[str]]:
    """Each split is a folder or a list of images, or several of those."""
    targets: dict[str, list[str]] = {}
    for key, split in _SPLIT_KEYS.items():
        paths = loaded.get(key) or []
        for path in paths if isinstance(paths, list) else [paths]:
            for target in _resolve(files, name, path) if isinstance(path, str) else ():
                targets.setdefault(target, []).append(split)
    splits: dict[str, list[str]] = {}
    for target, claims in targets.items():
        # `val` often repeats `train` or `test`, only because the trainer demands it.
        split = own if (own := split_in(target)) in claims else claims[0]
        if target in files.source.files:
            found.taken.append(target)
            images = split_lists.read(files, target, split, found.missing)
        else:
            images = [own for own in files.media.names if own.startswith(f"{target}/")]
        for image in images:
            splits.setdefault(image, []).append(split)
    return splits


def _resolve(files: Inventory, name: str, path: str) -> list[str]:
    """The folder or list that a path means. It was written for another machine, so its end counts.

    The end must keep the name of any split: `../test/images` is not `train/images`.
    """
    parts = [part for part in clean(path).split("/") if part not in ("", ".", "..")]
    known = set(files.ending_in(".txt")) if path.lower().endswith(".txt") else _folders(files)
    for start in range(len(parts)):
        tail = "/".join(parts[start:])
        if found := sorted(own for own in known if f"/{own}".endswith(f"/{tail}")):
            inside = [own for own in found if own.startswith(pairing.folder_of(name))]
            return inside or found
        if split_in(parts[start]) and not split_in("/".join(parts[start + 1 :])):
            break
    return []


def _folders(files: Inventory) -> set[str]:
    """Those with images in them, at any depth."""
    paths = [folder.split("/") for folder in files.media.folders]
    return {"/".join(parts[: end + 1]) for parts in paths for end in range(len(parts))}

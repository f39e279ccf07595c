"""Oxford-IIIT Pet: trimaps, and lists whose lines are `image class species breed`."""

from typing import NamedTuple

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.masks.class_tables import ClassTable
from tfds_ingest.objects.masks.finding import Pairs
from tfds_ingest.objects.pairing import folder_of, stem_of
from tfds_ingest.objects.split_lists import Lists

_LISTS = {"trainval.txt": "train", "test.txt": "test"}
_SPECIES = {"1": "cat", "2": "dog"}
TRIMAP = ClassTable(
    "the trimaps' legend", False, {0: "unused", 1: "pet", 2: "background", 3: "border"}
)


class Pets(NamedTuple):
    """`breeds` and `species` are by image. `classes` are the breeds in the publisher's order."""

    lists: Lists
    breeds: dict[str, str]
    species: dict[str, str]
    classes: list[str]


def read(files: Inventory, pairs: Pairs) -> Pets | None:
    folder = next((folder_of(own[0]) for own in pairs.masks.values()), "")
    names = {f"{folder_of(folder)}/{name}".lstrip("/"): own for name, own in _LISTS.items()}
    names = {name: split for name, split in names.items() if name in files.source.files}
    if folder.rpartition("/")[2] != "trimaps" or not names:
        return None
    pets, numbers = Pets(Lists(list(names)), {}, {}, []), dict[str, int]()
    for name, split in names.items():
        for line, written in files.lines(name):
            if written.startswith("#"):
                continue
            stem, *cells = written.split()
            if len(cells) != 3 or not cells[0].isdecimal():
                return None
            # The lists give only a breed's number. Its name is in those of its photos.
            breed = stem_of(stem).rpartition("_")[0]
            numbers.setdefault(breed, int(cells[0]))
            if not (images := files.named_by(stem, name, split)):
                pets.lists.missing.append(Bad(f"{name}:{line}", f"its image {stem} is missing"))
            for image in images:
                pets.lists.splits.setdefault(image, []).append(split)
                pets.breeds[image], pets.species[image] = breed, _SPECIES.get(cells[1], "")
    return pets._replace(classes=sorted(numbers, key=numbers.__getitem__))

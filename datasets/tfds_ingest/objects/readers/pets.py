"""Oxford-IIIT Pet: trimaps, and lists whose lines are `image class species breed`."""

from tfds_ingest.labels.layout import Reading, Sheet
from tfds_ingest.labels.tables import rows
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.masks.class_tables import ClassTable
from tfds_ingest.objects.masks.finding import Pairs
from tfds_ingest.objects.pairing import folder_of, stem_of

_LISTS = {"trainval.txt": "train", "test.txt": "test"}
_SPECIES = {"1": "cat", "2": "dog"}
TRIMAP = ClassTable(
    "the trimaps' legend", False, {0: "unused", 1: "pet", 2: "background", 3: "border"}
)


def read(files: Inventory, pairs: Pairs) -> Reading | None:
    folder = next((folder_of(own[0]) for own in pairs.masks.values()), "")
    names = {f"{folder_of(folder)}/{name}".lstrip("/"): own for name, own in _LISTS.items()}
    names = {name: split for name, split in names.items() if name in files.source.files}
    if folder.rpartition("/")[2] != "trimaps" or not names:
        return None
    sheets, numbers = [], dict[str, int]()
    for name, split in names.items():
        listed = []
        for line, written in files.media.lines(name):
            if written.startswith("#"):
                continue
            stem, *cells = written.split()
            if len(cells) != 3 or not cells[0].isdecimal():
                return None
            # The lists give only a breed's number. Its name is in those of its photos.
            breed = stem_of(stem).rpartition("_")[0]
            numbers.setdefault(breed, int(cells[0]))
            listed.append((line, {"path": stem, "label": breed, "species": _SPECIES.get(cells[1])}))
        sheets.append(Sheet.of(name, listed, split=split, is_list=True))
    return rows.read_all(sheets, files.media, known={"": sorted(numbers, key=numbers.__getitem__)})

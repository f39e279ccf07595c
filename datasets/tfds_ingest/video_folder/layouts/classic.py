"""UCF101 and HMDB51, whose copies vary in depth and format, and hold spare files."""

import posixpath
import re

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError
from tfds_ingest.labels.layout import Findings, Publisher, Reading, Sheet
from tfds_ingest.labels.planning import named
from tfds_ingest.labels.tables import rows
from tfds_ingest.video_folder.layouts.videos import Videos

_HMDB_LIST = re.compile(r"(.+)_test_split([123])\.txt", re.IGNORECASE)
_OTHER_FOLD = "it lists another fold"


def find(media: Videos, filename: str, folder: str = "") -> str | None:
    """A video at any depth and with any extension. Of several, that in `folder`, or the first."""
    matches = media.like(media.stem(filename))
    inside = [name for name in matches if f"/{folder.lower()}/" in f"/{name.lower()}"]
    return next(iter(inside or matches), None)


def report_copies(reading: Reading, media: Videos, findings: Findings) -> Reading:
    """Counts as unused each video that only repeats the name of one that is used."""
    settled = {row.name for row in reading.rows}.union(*findings.unused.values())
    spare = [name for name in media.names if name not in settled]
    copies = [name for name in spare if not settled.isdisjoint(media.like(media.stem(name)))]
    findings.unused["another copy of it is used"] += copies
    return reading


def _ucf101(media: Videos, files: list[str], findings: Findings) -> Reading:
    lists = named(r"(train|test)list0[123]\.txt")(media, media.others)
    index, numbered = files[0], []
    for number, line in media.lines(index):
        if not (match := re.fullmatch(r"([0-9]{1,9})\s+(.+)", line)):
            raise IngestError(f"{index}:{number}: expected `number Class`, but got {line[:80]!r}.")
        numbered.append((int(match[1]), match[2]))
    labels = {name.lower(): name for _, name in sorted(numbered)}
    findings.read.add(index)
    findings.ignored[_OTHER_FOLD] += lists
    sheets = []
    for split in ("train", "test"):
        wanted = posixpath.join(posixpath.dirname(index), f"{split}list0{media.config.fold}.txt")
        if not (name := next((n for n in lists if n.lower() == wanted.lower()), None)):
            raise IngestError(
                f"{media.source.root} has UCF101's {index} but not {wanted}. "
                "Unpack all of the lists, or choose another `fold`."
            )
        found = []
        for number, line in media.lines(name):
            # Test lines have no label, so the folder gives it for both.
            path = re.sub(r"\s+[0-9]+$", "", line).replace("\\", "/")
            if label := labels.get(posixpath.basename(posixpath.dirname(path)).lower()):
                found.append((number, {"path": find(media, path, label) or path, "label": label}))
            else:
                reason = f"{path[:80]} is in no class of {index}"
                findings.bad.append(Bad(f"{name}:{number}", reason))
        sheets.append(Sheet.of(name, found, split=split))
    reading = rows.read_all(sheets, media, known={"": list(labels.values())})
    return report_copies(reading, media, findings)


def _hmdb51(media: Videos, files: list[str], findings: Findings) -> Reading:
    fold = str(media.config.fold)
    matches = {name: _HMDB_LIST.fullmatch(posixpath.basename(name)) for name in files}
    classes = {name: match[1] for name, match in matches.items() if match and match[2] == fold}
    if not classes:
        raise IngestError(
            f"{media.source.root} has HMDB51's lists, but no <class>_test_split{fold}.txt. "
            "Unpack all of them, or choose another `fold`."
        )
    findings.ignored[_OTHER_FOLD] += files
    sheets = []
    for name, label in classes.items():
        found = []
        for number, line in media.lines(name):
            if not (match := re.fullmatch(r"(.*\S)\s+([012])", line)):
                reason = "expected a file name and a split flag of 0, 1 or 2"
                findings.bad.append(Bad(f"{name}:{number}", reason))
            elif match[2] != "0":
                path = find(media, match[1], label) or f"{label}/{match[1]}"
                split = "train" if match[2] == "1" else "test"
                found.append((number, {"path": path, "label": label, "split": split}))
            elif video := find(media, match[1], label):
                findings.unused["this fold has it in neither split"].append(video)
        sheets.append(Sheet.of(name, found))
    known = {"": sorted(set(classes.values()))}
    reading = rows.read_all(sheets, media, known=known, splits=["train", "test"])
    return report_copies(reading, media, findings)


PUBLISHERS = [
    Publisher("ucf101", named(r"classind\.txt"), _ucf101),
    Publisher("hmdb51", named(_HMDB_LIST.pattern), _hmdb51),
]

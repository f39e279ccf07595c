"""UCF101 and HMDB51, whose copies vary in depth and format, and hold spare files."""

import collections
import posixpath
import re
from collections.abc import Iterator

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.labels import rows
from tfds_ingest.labels.layout import Findings, Publisher, Reading, Sheet
from tfds_ingest.labels.names import composed
from tfds_ingest.labels.planning import named
from tfds_ingest.video_folder.layouts.catalog import Videos

REPLACEMENTS = "replacement_for_corrupted_k400"  # Kinetics' folder of clips that win over others.
_HMDB_LIST = re.compile(r"(.+)_test_split([123])\.txt")
_OTHER_FOLD = "it lists another fold"


class VideoIndex:
    """Finds a video at any depth and with any extension."""

    def __init__(self, catalog: Videos, findings: Findings) -> None:
        self._catalog = catalog
        self._findings = findings
        self._by_stem = collections.defaultdict(list)
        for name in catalog.names:
            self._by_stem[composed(catalog.stem(name))].append(name)

    def find(self, filename: str, folder: str = "") -> str | None:
        """Where several have the name, the one in a folder called `folder` is meant."""
        matches = self._by_stem.get(composed(self._catalog.stem(filename)), [])
        inside = [name for name in matches if f"/{folder.lower()}/" in f"/{name.lower()}"]
        if not matches:
            return None
        found = (inside or matches)[0]
        spare = matches if folder == REPLACEMENTS else inside or matches
        for name in [name for name in spare if name != found]:
            matches.remove(name)
            self._findings.unused["another copy of it is used"].append(name)
        return found


def lines(catalog: Videos, name: str, bad: list[Bad]) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    for number, line in catalog.lines(name):
        if line is None:
            bad.append(Bad(f"{name}:{number}", text.LINE_TOO_LONG))
        elif line.strip():
            yield number, line.strip()


def _ucf101(catalog: Videos, files: list[str], findings: Findings) -> Reading:
    lists = named(r"(train|test)list0[123]\.txt")(catalog, catalog.others)
    index, numbered = files[0], []
    for number, line in lines(catalog, index, findings.bad):
        if not (match := re.fullmatch(r"([0-9]{1,9})\s+(.+)", line)):
            raise IngestError(f"{index}:{number}: expected `number Class`, but got {line[:80]!r}.")
        numbered.append((int(match[1]), match[2]))
    labels = {name.lower(): name for _, name in sorted(numbered)}
    findings.read.add(index)
    findings.ignored[_OTHER_FOLD] += lists
    finder, sheets = VideoIndex(catalog, findings), []
    for split in ("train", "test"):
        wanted = posixpath.join(posixpath.dirname(index), f"{split}list0{catalog.config.fold}.txt")
        if not (name := next((n for n in lists if n.lower() == wanted.lower()), None)):
            raise IngestError(
                f"{catalog.source.root} has UCF101's {index} but not {wanted}. "
                "Unpack all of the lists, or choose another `fold`."
            )
        found = []
        for number, line in lines(catalog, name, findings.bad):
            # Test lines have no label, so the folder gives it for both.
            path = re.sub(r"\s+[0-9]+$", "", line).replace("\\", "/")
            if label := labels.get(posixpath.basename(posixpath.dirname(path)).lower()):
                found.append((number, {"path": finder.find(path, label) or path, "label": label}))
            else:
                reason = f"{path[:80]} is in no class of {index}"
                findings.bad.append(Bad(f"{name}:{number}", reason))
        sheets.append(Sheet.of(name, found, split=split))
    return rows.read_all(sheets, catalog, known={"": list(labels.values())})


def _hmdb51(catalog: Videos, files: list[str], findings: Findings) -> Reading:
    fold = str(catalog.config.fold)
    matches = {name: _HMDB_LIST.fullmatch(posixpath.basename(name)) for name in files}
    classes = {name: match[1] for name, match in matches.items() if match and match[2] == fold}
    if not classes:
        raise IngestError(
            f"{catalog.source.root} has HMDB51's lists, but no <class>_test_split{fold}.txt. "
            "Unpack all of them, or choose another `fold`."
        )
    findings.ignored[_OTHER_FOLD] += files
    finder, sheets = VideoIndex(catalog, findings), []
    for name, label in classes.items():
        found = []
        for number, line in lines(catalog, name, findings.bad):
            if not (match := re.fullmatch(r"(.*\S)\s+([012])", line)):
                reason = "expected a file name and a split flag of 0, 1 or 2"
                findings.bad.append(Bad(f"{name}:{number}", reason))
            elif match[2] != "0":
                path = finder.find(match[1], label) or f"{label}/{match[1]}"
                split = "train" if match[2] == "1" else "test"
                found.append((number, {"path": path, "label": label, "split": split}))
            elif video := finder.find(match[1], label):
                findings.unused["this fold has it in neither split"].append(video)
        sheets.append(Sheet.of(name, found))
    known = {"": sorted(set(classes.values()))}
    return rows.read_all(sheets, catalog, known=known, splits=["train", "test"])


PUBLISHERS = [
    Publisher("ucf101", named(r"classind\.txt"), _ucf101),
    Publisher("hmdb51", named(_HMDB_LIST.pattern), _hmdb51),
]

"""Finds the videos in a source: files, and folders of frames."""

import collections
import contextlib
import fnmatch
import itertools
import posixpath
import re
from collections.abc import Collection

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.files import folders
from tfds_ingest.formats import image_files, text
from tfds_ingest.labels.media import Media
from tfds_ingest.video_folder import kinds
from tfds_ingest.video_folder.options import VideoFolderConfig

VIDEO_EXTENSIONS = frozenset(
    re.findall(
        r"\S+",
        ".3g2 .3gp .264 .265 .asf .avi .divx .dv .f4v .flv .gif .h264 .h265 .hevc .ivf .m2ts .m2v "
        ".m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogg .ogv .qt .rm .rmvb .ts "
        ".vob .webm .wmv .y4m",
    )
)
FRAME_EXTENSIONS = image_files.EXTENSIONS - VIDEO_EXTENSIONS
LAYOUTS = """\
The source folder (`manual_dir`) holds video files or folders of frames, in one of these layouts:
  lists      train.txt, val.txt or test.txt with lines `path label`
  published  UCF101, HMDB51, Kinetics, Something-Something v2, Charades, EPIC-KITCHENS-100,
             ActivityNet or MSR-VTT, with the publisher's annotations
  tables     CSV, JSON, Parquet or xlsx files with a column that names the videos
  sidecars   <key>.cls, <key>.txt or <key>.json beside each <key>.mp4
  folders    <split>/<class>/<video>, <class>/<video>, or just <video>"""

_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")


class Videos(Media):
    """The videos of a source.

    Attributes:
      overshadowed: Folders of pictures that are not taken for videos, as they hold frame folders.
      with_gaps: Frame folders, of those asked for, whose numbers skip some.
    """

    noun = "video"
    has_time = True
    nests = False
    layouts = LAYOUTS
    config: VideoFolderConfig

    def __init__(
        self, source: Source, config: VideoFolderConfig, lists: dict[str, list[str]]
    ) -> None:
        """`lists` has the files of `list_files`, which may have any extension."""
        self.config, self.span_unit = config, config.span_unit
        self.lists, self.lists_are_all = lists, bool(lists) and config.annotations is None
        self.with_gaps: set[str] = set()
        self._frames: dict[str, tuple[str, ...] | str] = {}  # Or why they are no video.
        listed = [name for name in source.files if name not in lists]
        if config.loader:
            files, rest = _loadable(listed), listed
            odd: Collection[str] = files
        else:
            files, rest = [], []
            for name in listed:
                is_video = name[name.rfind(".") :].lower() in VIDEO_EXTENSIONS
                (files if is_video else rest).append(name)
            odd = kinds.moving_files(source, rest)
            files, rest = [*files, *odd], [name for name in rest if name not in odd]
        self._contents: dict[str, dict[str, None]] = collections.defaultdict(dict)
        self._add(rest)
        # A picture beside videos, or beside frame folders, is a thumbnail.
        beside_files = {name.rpartition("/")[0] for name in files if self._contents}
        occupied = beside_files.union(*map(_parents, (*beside_files, *self._contents)))
        frame_folders = [name for name in self._contents if name and name not in occupied]
        self.overshadowed = [
            name
            for name, pictures in self._contents.items()
            if name and name in occupied and name not in beside_files and len(pictures) > 2
        ]
        extensions = VIDEO_EXTENSIONS | {folders.suffix(name) for name in odd} - {""}
        names = sorted(files if config.loader else files + frame_folders)
        super().__init__(source, config, names, extensions, config.root or "")

    def has(self, path: str) -> bool:
        return path in self.source.files or (bool(path) and path in self._contents)

    def look_up(self, path: str) -> str | None:
        # A list is not leave to contact a host, nor is `/` or `..` in one leave to walk the disk.
        is_remote = not folders.is_local(path) and folders.is_local(self.root)
        if (is_remote and folders.is_local(self.source.location)) or not path.strip("./"):
            return None
        self._add(self.source.look_up(path))
        return path if self.has(path) else None

    def frame_count(self, name: str) -> int | None:
        if not self.is_folder(name):
            return None
        with contextlib.suppress(BadInput):  # Reported when the work is listed.
            return len(self.frames(name))
        return len(self._contents[name])

    def is_folder(self, name: str) -> bool:
        return name in self._contents

    def files_of(self, name: str) -> list[str]:
        """All the files that belong to a video, used or not."""
        return list(self._contents[name]) if self.is_folder(name) else [name]

    def frames(self, folder: str) -> tuple[str, ...]:
        """The frames of a folder in order. Raises BadInput unless they are one series."""
        if folder not in self._frames:  # Hundreds of rows may name one folder.
            try:
                self._frames[folder] = ordered = self._in_order(folder)
                if _has_gaps(ordered):
                    self.with_gaps.add(folder)
            except BadInput as error:
                self._frames[folder] = str(error)
        if isinstance(found := self._frames[folder], str):
            raise BadInput(found)
        return found

    def _in_order(self, folder: str) -> tuple[str, ...]:
        glob = self.config.frame_glob
        names = [posixpath.basename(name) for name in self._contents[folder]]
        if glob:
            names = [name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower())]
        if not names:
            raise BadInput(f"no frame matches `frame_glob` ({glob})")
        names.sort(key=folders.natural_key)
        times = _decimal_times(names)
        names.sort(key=lambda name: times.get(name, 0))
        stems = [posixpath.splitext(name)[0].lower() for name in names]
        series = {re.sub(r"[0-9]+", "*", name.lower()) for name in names}
        is_mixed = len({re.sub(r"[0-9]+", "*", stem) for stem in stems}) > 1
        if not times and _takes_turns(stems):
            is_mixed, series = True, set(names[:2])
        if (is_mixed or len(set(stems)) < len(stems)) and not self.config.loader:
            raise BadInput(
                f"it holds several series of pictures ({some_of(sorted(series))}); "
                "set `frame_glob` to the one that is the video"
            )
        return tuple(f"{folder}/{name}" for name in names)

    def _add(self, names: list[str]) -> None:
        for name in names:
            if self.config.loader or folders.suffix(name) in FRAME_EXTENSIONS:
                self._contents[posixpath.dirname(name)][name] = None


def _loadable(names: list[str]) -> list[str]:
    """For a loader every file is a video. Tables are not, unless they are what it mostly has."""
    names = [name for name in names if folders.suffix(name) != ".cls"]
    counts = collections.Counter(map(folders.suffix, names))
    others = max((counts[folders.suffix(n)] for n in names if not text.is_table(n)), default=0)
    return [n for n in names if not text.is_table(n) or counts[folders.suffix(n)] > 2 * others]


def frame_number(name: str) -> int | None:
    """The last number in the name of a frame's file."""
    found = re.search(r"([0-9]+)\D*\.\w+$", name.rpartition("/")[2])
    return int(found[1]) if found else None


def _has_gaps(frames: tuple[str, ...]) -> bool:
    """Whether frames that mostly count up by one skip a number."""
    numbers = (number for name in frames if (number := frame_number(name)) is not None)
    steps = [b - a for a, b in itertools.pairwise(numbers)]
    return len(steps) / 2 < steps.count(1) < len(steps)


def _parents(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def _decimal_times(names: list[str]) -> dict[str, float]:
    """For frames named by their second, where 0.04 comes before 0.2. Otherwise empty."""
    found = {name: _DECIMAL.findall(posixpath.splitext(name)[0]) for name in names}
    times = {name: float(numbers[0]) for name, numbers in found.items() if len(numbers) == 1}
    return times if len(set(times.values())) == len(names) else {}


def _takes_turns(stems: list[str]) -> bool:
    """Whether the names are like 1_cam0, 1_cam1, 2_cam0, 2_cam1: a last number that only cycles."""
    endings = [re.search(r"[a-z][0-9]+\D*$", stem) for stem in stems]
    views = [ending[0] for ending in endings if ending]
    count = len(set(views))
    return (
        len(views) == len(stems) and 1 < count <= len(views) / 2 and views[count:] == views[:-count]
    )

"""Reads the layout of a source of videos, and turns it into work items."""

import functools
from typing import Any

from tfds_ingest.core.api.plan import Bad, Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput, IngestError, some_of
from tfds_ingest.labels import planning, splits
from tfds_ingest.labels.layout import Layout, Row
from tfds_ingest.labels.media import clean
from tfds_ingest.labels.work import make_plan, work_item
from tfds_ingest.video_folder import notes
from tfds_ingest.video_folder.clip import Clip, Window
from tfds_ingest.video_folder.decode.loader import resolve_loader
from tfds_ingest.video_folder.layouts import lists, published
from tfds_ingest.video_folder.layouts.catalog import Catalog
from tfds_ingest.video_folder.options import VideoFolderConfig

LAYOUTS = """\
The source folder (`manual_dir`) holds video files or folders of frames, in one of these layouts:
  lists      train.txt, val.txt or test.txt with lines `path label`
  published  UCF101, HMDB51, Kinetics, Something-Something v2, Charades, EPIC-KITCHENS-100,
             ActivityNet or MSR-VTT, with the publisher's annotations
  tables     CSV, JSON, Parquet or xlsx files with a column that names the videos
  folders    <split>/<class>/<video>, <class>/<video>, or just <video>"""

_WHOLE = Window()


@planning.without_collection()
def plan_videos(source: Source, config: VideoFolderConfig) -> Plan:
    if config.loader:
        resolve_loader(config.loader)  # So that a mistyped one is refused before any work.
    own_lists = lists.find(source, config)
    catalog = Catalog(source, config, own_lists)
    check_tree = functools.partial(_check_tree, catalog)
    only_lists = bool(config.list_files) and config.annotations is None
    layout = planning.read_layout(
        catalog, config, published.PUBLISHERS, check_tree, own_lists, only_lists
    )
    for name, misplaced in (
        ("root", config.root and not layout.sheets),
        ("fold", config.fold != 1 and layout.name not in ("ucf101", "hmdb51")),
    ):
        if misplaced:
            raise IngestError(
                f"Option `{name}` does not apply to {source.root}, whose layout is "
                f"{layout.name}. Leave it out."
            )
    if hidden := sorted(set(catalog.overshadowed).difference(row.name for row in layout.rows)):
        layout.warnings.append(
            f"The pictures directly in {some_of(hidden)} are ignored, as there are frame folders "
            "below them. If they are the videos, name them in a list such as train.txt."
        )
    splits.hold_out(layout, config, catalog.noun, config.group_pattern)
    work = []
    for row in layout.rows:
        try:
            work.append(_work_item(row, catalog, layout))
        except BadInput as error:
            layout.bad.append(Bad(row.name, str(error)))
    layout.warnings += [f"{folder}: its frame numbers have gaps." for folder in catalog.with_gaps]
    return make_plan(layout, work, summarize=notes.summarize)


def _check_tree(catalog: Catalog, layout: Layout) -> None:
    if len(layout.strays) > len(layout.rows) or not layout.rows:
        seen = f" Its videos are such as {some_of(catalog.names[:2])}." if catalog.names else ""
        raise IngestError(
            f"Found no layout of videos. {catalog.source.describe()}{seen} "
            f"Is the source one level too high or too low?{planning.unused_tables(layout)}"
            f"\n{LAYOUTS}"
        )
    layout.bad += [Bad(name, f"{reason}; move it") for name, reason in layout.strays]


def _work_item(row: Row, catalog: Catalog, layout: Layout) -> Work:
    frames = None
    if (stat := catalog.source.files.get(row.name)) is None:
        frames = catalog.frames(row.name)
    elif stat.size <= 0:
        raise BadInput("a broken link" if stat.size else "the file is empty")
    filename, window = row.name, _WHOLE
    if row.sheet and (row.name[0] == "/" or "://" in row.name):
        filename = clean(row.sheet.cells("path")[row.index])  # It is outside: store it as listed.
    if row.start or row.end is not None:
        window = Window(row.start, row.end, only_if_untrimmed=layout.name == "kinetics")
    loader, skipped = catalog.config.loader, 0
    if frames and not loader:  # Each of a work item's files is read, to sign it.
        part = window.frames(len(frames), catalog.config.frame_rate)
        frames, skipped = frames[part], part.start
    kind: Any = "loader" if loader else "file" if stat else "frames"
    return work_item(row, frames, Clip(kind, filename, window, row.repeat, skipped))

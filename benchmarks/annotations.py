"""Planning a million rows of annotations with `tfds-ingest check`, and a quarter as many.

Each row names a video by its stem, and has a label, a caption and a number. The rows are spans of
a few long videos, or else each has a file of its own, so that listing the files counts too. The
files are links to one tiny video.
"""

import os
import shutil
from pathlib import Path

from benchmarks.harness import Bench, Case, command

ROWS = 1_000_000
_VIDEO = Path(__file__).parent.parent / "dummy_data/video_folder/across/1.mp4"
_FILES_IN_A_FOLDER = 10_000


def write_source(root: Path, rows: int, rows_a_file: int) -> Path:
    lines = ["id,label,caption,views" + ",start,end" * (rows_a_file > 1)]
    for row in range(rows):
        number, part = divmod(row, rows_a_file)
        folder, place = divmod(number, _FILES_IN_A_FOLDER)
        path = f"{root}/videos/{folder:03}/clip{number:07}.mp4"
        if not (part or place):
            os.makedirs(os.path.dirname(path))
            original = shutil.copyfile(_VIDEO, path)
        elif not part:
            os.link(original, path)
        caption = f'"Someone does thing {row}, and then leaves the room"'
        span = f",{part / 1e4},{part / 1e4 + 0.2:.4f}" * (rows_a_file > 1)
        lines.append(f"clip{number:07},action {row % 700},{caption},{row * 7}{span}")
    (root / "train.csv").write_text("\n".join(lines))
    return root


def check(out: Path, source: Path) -> None:
    command("check", "video_folder", source, "--data-dir", out, "--ignore-space")


def run(bench: Bench) -> None:
    sizes = [round(ROWS * bench.scale / 4), round(ROWS * bench.scale)]
    for shape, rows_a_file in {"200 spans a video": 200, "a video file each": 1}.items():
        cases = {}
        for rows in sizes:
            source = write_source(bench.scratch / f"{rows}-{rows_a_file}", rows, rows_a_file)
            cases[f"{rows:,} rows"] = Case(check, (source,))
        (few, small), (many, large) = bench.measure(cases).items()
        bench.note(
            f"Planning {many}, {shape}: {large}. For "
            f"{few}: {small}, so four times the rows take {large.seconds / small.seconds:.1f} "
            "times as long."
        )

"""Each stated limit is a refusal by name, in a real process that could not hold the input."""

import gzip
import struct
import subprocess
import zlib

import pytest

from tests import helpers
from tests.video_folder import clips

CAP_KB = 1_000_000


def write_huge_png(path, side=40_000):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(bytes(3 * side + 1) * 10))
    path.parent.mkdir(parents=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b""))


def write_endless_line(path, before):
    """1.1 GB on one line, gzipped."""
    path.write_bytes(gzip.compress(before) + gzip.compress(b"9" * (10 << 20)) * 105)


def huge_picture(source):
    write_huge_png(source / "a/1.png")


def huge_frame(source):
    (source / "a.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F10:1 C444p16\nFRAME\n" + bytes(99))


def long_list_line(source):
    write_endless_line(source / "train.txt", b"")


def long_log_line(source):
    write_endless_line(source / "ratings.csv.gz", b"user,item\n1,2\n1,3\n1,")


def many_classes(source):
    (clips.touch(source, "a.mp4") / "train.txt").write_text("a.mp4 2000000000")


def large_example(source):
    """2 GB of frames, through links to one."""
    frame = clips.write_frames(source / "a", clips.noise(1, 1000, 1000)) / "1.jpg"
    for number in range(2, 2000):
        (source / f"a/{number}.jpg").symlink_to(frame)


@pytest.mark.parametrize(
    ("builder", "write", "limit"),
    [
        ("balanced_images", huge_picture, "200 megapixels"),
        ("video_folder", huge_picture, "200 megapixels"),
        ("video_folder", huge_frame, "200 megapixels"),
        ("video_folder", long_list_line, "16 MiB"),
        ("rating_sequences", long_log_line, "16 MiB"),
        ("video_folder", many_classes, "limit is 1,000,000"),
        ("video_folder", large_example, "`max_example_mb` (512)"),
    ],
)
def test_a_limit_is_refused_by_name_under_a_memory_cap(tmp_path, builder, write, limit):
    (tmp_path / "source").mkdir()
    write(tmp_path / "source")
    capped = ["sh", "-c", f'ulimit -d {CAP_KB} && exec "$@"', "sh", helpers.command("tfds-ingest")]
    arguments = ["build", builder, tmp_path / "source", "--data-dir", tmp_path / "data"]
    result = subprocess.run([*capped, *arguments], capture_output=True, text=True)
    assert (result.returncode, limit in result.stderr) == (1, True), result.stderr[-2000:]
    assert "Traceback" not in result.stderr

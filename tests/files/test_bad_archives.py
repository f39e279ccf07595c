"""A bad archive is refused by name, and never read as a smaller one."""

import os
import random
import zipfile

import pytest

from tests.files import packing
from tests.files.packing import KINDS, Link, contents, packed, write
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.files.archives import listing

FILES = {f"{name}.txt": random.Random(name).randbytes(700) for name in ("a/1", "a/2", "b/3")}


@pytest.mark.parametrize("kind", KINDS)
def test_every_cut_is_reported_with_how_far_it_read(tmp_path, kind):
    data = packed(kind, FILES)
    # A tar is whole once it has a block of zeros after its last file.
    for size in range(0, 3 * 1536 + 512, 128) if kind == ".tar" else range(len(data) - 1, -1, -53):
        with pytest.raises(IngestError, match=rf"a{kind} is cut short.* byte [\d,]+ of {size:,}"):
            contents(write(tmp_path / f"a{kind}", data[:size]))


@pytest.mark.parametrize("start", [0, 100])
def test_the_last_piece_of_a_split_zip_is_not_called_damaged(tmp_path, start):
    data = bytearray(packed(".zip", FILES))
    data[-18:-14] = b"\2\0\2\0"  # This is the third piece, and the directory starts on it.
    with pytest.raises(IngestError, match=r"a\.zip is the last piece.*zip -s 0"):
        contents(write(tmp_path / "a.zip", bytes(data[start:])))


@pytest.mark.parametrize("kind", [".zip", ".tar.gz", ".tar.bz2", ".tar.xz"])
def test_a_flipped_bit_is_reported_or_changes_nothing(tmp_path, kind):
    data, refused = packed(kind, FILES), 0
    for place in [*range(0, len(data) - 200, 29), *range(len(data) - 200, len(data))]:
        flipped = bytearray(data)
        flipped[place] ^= 1 << place % 8
        try:
            assert contents(write(tmp_path / f"a{kind}", bytes(flipped))) == FILES, place
        except IngestError as error:
            assert f"a{kind}" in str(error)
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:1536] + b"x" + data[1537:],
        lambda data: data[:1536] + bytes(1536) + data[3072:],
        lambda data: data[:1536] + bytes(5 * 10240 - 1536),
    ],
    ids=["bad header", "blank member", "unfinished download"],
)
def test_a_tar_that_seems_to_end_early(tmp_path, damage):
    with pytest.raises(IngestError, match=r"a.tar is cut short or damaged.*number 1, a/1.txt"):
        contents(write(tmp_path / "a.tar", damage(packing.tar(FILES))))


def test_an_error_page_saved_as_an_archive(tmp_path):
    with pytest.raises(IngestError, match="begins with b'<html>"):
        contents(write(tmp_path / "a.zip", b"<html>Sign in</html>"))


@pytest.mark.parametrize(
    ("field", "value", "message"), [(8, 1, "is encrypted"), (10, 9, "compresses .* Deflate64")]
)
def test_a_zip_that_cannot_be_read(tmp_path, field, value, message):
    data = bytearray(packing.zipped(FILES))
    data[data.rindex(b"PK\1\2") + field] = value
    with pytest.raises(IngestError, match=f"a.zip {message}"):
        contents(write(tmp_path / "a.zip", bytes(data)))


@pytest.mark.parametrize("kind", [".zip", ".tar", ".tar.gz"])
@pytest.mark.parametrize("in_place", [True, False])
def test_an_archive_that_is_replaced_under_a_build(tmp_path, kind, in_place):
    path = write(tmp_path / f"a{kind}", FILES)
    os.utime(path, (1, 1))
    reading, unread = packing.source(path), packing.source(path)
    reading.tree.read("a/1.txt")
    if not in_place:
        path.unlink()
    write(path, dict(reversed(FILES.items())))
    for step in reading.require_unchanged, lambda: unread.tree.read("b/3.txt"):
        with pytest.raises(StorageFault, match=f"a{kind} changed"):
            step()


def test_a_zip_of_over_4_gib_without_zip64_is_to_be_unpacked(tmp_path):
    data = packing.zipped(FILES)
    middle = data.index(b"PK\3\4", 1)
    with open(tmp_path / "a.zip", "wb") as file:  # Its offsets wrap round, as a Mac's do.
        file.write(data[:middle])
        file.seek(1 << 32, os.SEEK_CUR)
        file.write(data[middle:])
    with pytest.raises(IngestError, match=r"a\.zip is over 4 GiB.*Unpack it"):
        contents(tmp_path / "a.zip")


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
def test_no_name_leads_outside(tmp_path, kind):
    scratch = tmp_path / "1/2/3/4/scratch"
    unsafe = ["../up.txt", "a/../../../far.txt", str(tmp_path / "absolute.txt")]
    files = FILES | dict.fromkeys(unsafe, b"x") | {"out": Link(str(tmp_path)), "out/in.txt": b"x"}
    path = write(tmp_path / f"a{kind}", files)
    source = packing.source(path, extracted=str(scratch))
    assert list(source.files) == [*FILES, "out/in.txt"]
    assert all(name in source.doubts[0] for name in unsafe)
    for name in source.files:
        assert source.read(name).read_bytes() == files[name]
    assert [p for p in tmp_path.rglob("*") if p.is_file() and scratch not in p.parents] == [path]


def test_nesting_is_limited(tmp_path):
    files = FILES
    for _ in range(listing.MAX_DEPTH - 1):
        files = {"in.tar": packing.tar(files)}
    assert contents(write(tmp_path / "a.zip", files)) == FILES
    with pytest.raises(IngestError, match=r"in.tar in .*a.zip is an archive more than 4 deep"):
        contents(write(tmp_path / "a.zip", {"in.tar": packing.tar(files)}))


@pytest.mark.parametrize("kind", [".zip", ".tar.zst"])
def test_expansion_is_limited(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(listing, "FREE_BYTES", 1000)
    bomb = {"zeros.txt": bytes(2_000_000)}
    for files in bomb, {f"in{kind}": packed(kind, bomb)}:
        with pytest.raises(IngestError, match="expands to over 200 times"):
            packing.source(write(tmp_path / f"a{kind}", files))


def test_zip_members_may_not_share_their_bytes(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", b"x")
        archive.filelist.append(archive.filelist[0])
    with pytest.raises(IngestError, match="overlaps"):
        contents(tmp_path)


def test_links_may_not_multiply_an_archive(tmp_path):
    files = {f"real/{n}.txt": b"" for n in range(500)} | {str(n): Link("real") for n in range(500)}
    with pytest.raises(IngestError, match="200 times as many files"):
        packing.source(write(tmp_path / "a.tar", files))
    files = {"in.tar": packing.tar(FILES)} | {f"{n}.tar": Link("in.tar") for n in range(20)}
    with pytest.raises(IngestError, match="one of many links to one archive"):
        packing.source(write(tmp_path / "a.tar", files))


def test_folders_that_link_to_each_other(tmp_path):
    files = {f"{a}/{b}": Link(f"../{b}") if a != b else b"" for a in "abcdefg" for b in "abcdefg"}
    with pytest.raises(IngestError, match=r"a\.tar link to each other"):
        contents(write(tmp_path / "a.tar", files))


def test_a_cut_zip_of_zips_does_not_pass_for_the_last_one_in_it(tmp_path):
    parts = {f"{n}.zip": packing.zipped({f"{n}.txt": b"text"}) for n in range(3)}
    data = packing.zipped(parts, zipfile.ZIP_STORED)
    for size in range(len(data) - 1, 0, -7):
        with pytest.raises(IngestError, match=r"a\.zip is cut short"):
            contents(write(tmp_path / "a.zip", data[:size]))


def test_zips_joined_end_to_end_do_not_pass_for_the_last(tmp_path):
    with pytest.raises(IngestError, match=r"a\.zip is cut short or damaged"):
        contents(write(tmp_path / "a.zip", packing.zipped({"a.txt": b"a"}) + packing.zipped(FILES)))


@pytest.mark.parametrize("start", [b"MZ a program that unpacks it", b"PK00", b"PK\7\10"])
def test_a_zip_may_begin_with_something_else_than_a_file(tmp_path, start):
    assert contents(write(tmp_path / "a.zip", start + packing.zipped(FILES))) == FILES


def test_zip64_is_read_and_its_count_is_compared(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        data = bytearray(packing.zipped(FILES))
    data[-14:-2] = b"\xff" * 12  # The counts, size and place, which do not fit in a large zip.
    assert contents(write(tmp_path / "a.zip", bytes(data))) == FILES
    data[data.index(b"PK\1\2") + 33] = 1  # A long comment, which hides the entries after it.
    with pytest.raises(IngestError, match="lists 1 of 3 files"):
        contents(write(tmp_path / "a.zip", bytes(data)))

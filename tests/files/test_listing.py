"""An archive lists as the tree that unpacking it gives."""

import gzip
import os
import random
import re
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files import packing
from tests.files.packing import KINDS, Link, contents, packed, write
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError
from tfds_ingest.files.scan import Rules

TREE = {"cat/1.txt": b"one", "dog/2.txt": random.Random(0).randbytes(600_000), "dog/0.txt": b""}


def under(folder, files=TREE):
    return {f"{folder}{name}": data for name, data in files.items()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("top", ["", "./", "pets/", "/home/", "../../pets/"])
def test_an_archive_stands_for_its_single_folder(tmp_path, kind, top):
    files = under(top) | ({"__MACOSX/pets/._1.txt": b"x"} if top == "pets/" else {})
    path = write(tmp_path / f"a{kind}", files)
    assert contents(path) == TREE
    (tmp_path / ".DS_Store").touch()
    assert contents(tmp_path) == TREE


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_methods(tmp_path, method):
    assert contents(write(tmp_path / "a.zip", packing.zipped(TREE, method))) == TREE


def test_contents_decide_the_format_and_streams_may_be_joined(tmp_path):
    plain = packing.tar(TREE)
    assert contents(write(tmp_path / "plain.tar.gz", plain)) == TREE
    for kind, compress in packing.COMPRESSORS.items():
        joined = compress(plain[:700]) + compress(plain[700:])
        assert contents(write(tmp_path / f"joined{kind}", joined)) == TREE
    assert contents(write(tmp_path / "padded.tar", gzip.compress(plain) + bytes(999))) == TREE


_PART = st.text("aé猫 -", min_size=1, max_size=70)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.lists(_PART, min_size=1, max_size=3).map("/".join), st.binary(max_size=1100)
    ),
    st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]),
)
def test_tar_headers_read_as_they_were_written(tmp_path_factory, files, format):
    files = {f"{name}.txt": data for name, data in files.items()} | {"top.txt": b""}
    path = write(tmp_path_factory.mktemp("tar") / "a.tar", packing.tar(files, format))
    assert contents(path) == files


def test_a_long_ustar_name_and_a_size_in_base_256(tmp_path):
    files = {"d" * 120 + "/a.txt": b"abc", "b.txt": b""}
    data = bytearray(packing.tar(files, tarfile.USTAR_FORMAT))
    data[124:136], data[148:156] = b"\x80" + (3).to_bytes(11), b" " * 8
    data[148:156] = b"%06o\0 " % sum(data[:512])
    assert contents(write(tmp_path / "a.tar", bytes(data))) == files


@pytest.mark.parametrize("outer", [".zip", ".tar", ".tar.gz"])
@pytest.mark.parametrize("inner", [".zip", ".tar", ".tar.gz"])
def test_archives_inside_an_archive(tmp_path, outer, inner):
    dogs = {"2.txt": TREE["dog/2.txt"], "0.txt": b""}
    parts = {f"dog{inner}": packed(inner, dogs), f"x{inner}": packed(inner, {"cat/1.txt": b"one"})}
    assert contents(write(tmp_path / f"a{outer}", parts)) == TREE
    assert contents(write(tmp_path / f"b{outer}", {f"c{inner}": packed(inner, TREE)})) == TREE


def test_parts_beside_tables_are_opened_and_merged(tmp_path):
    write(tmp_path / "train.csv", b"table")
    write(tmp_path / "README.txt", b"")
    write(tmp_path / "train/part_0.tar.gz", {"./a.txt": b"a"})
    write(tmp_path / "val_1.zip", {"val/b.txt": b"b", "val/list.csv": b"same"})
    write(tmp_path / "val_2.tar", {"val/c.txt": b"c", "val/list.csv": b"same"})
    write(tmp_path / "more.tar", {"x.tar": packing.tar({"d.txt": b"d"})})
    expected = (
        "README.txt more/x/d.txt train.csv train/part_0/a.txt val/b.txt val/c.txt val/list.csv"
    )
    assert list(contents(tmp_path)) == expected.split()
    write(tmp_path / "val_3.tar", {"val/c.txt": b"C"})
    with pytest.raises(IngestError, match=r"val_2.tar and .*val_3.tar both hold val/c.txt"):
        contents(tmp_path)


def stop_of(path, **options):
    with pytest.raises(IngestError) as raised:
        packing.source(path, **options).planned_by(lambda source: None)
    return str(raised.value)


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
@pytest.mark.parametrize("packed_too", [False, True])
def test_other_data_in_an_archive_beside_loose_data_stops(tmp_path, kind, packed_too):
    # The same name and size as a loose file, as pictures that are not compressed have.
    files = {"cat/1.txt": b"one", f"fox{kind}": packed(kind, {"1.txt": b"uno"})}
    path = write(tmp_path / "all.tar", files) if packed_too else tmp_path
    for name, data in () if packed_too else files.items():
        write(tmp_path / name, data)
    assert re.search(rf"fox{kind} \(1 of them, such as fox/1.txt.*`archives`", stop_of(path))
    assert contents(path, archives=True) == {"cat/1.txt": b"one", "fox/1.txt": b"uno"}
    if not packed_too:
        assert contents(path, archives=False) == {"cat/1.txt": b"one"}


def test_an_archive_beside_its_unpacked_copy_changes_nothing(tmp_path):
    for name, data in under("anywhere/Pets/").items():
        write(tmp_path / name, data)
    write(tmp_path / "downloads/all.zip", under("top/"))
    write(tmp_path / "downloads/code.tar.gz", {"train.py": b""})
    write(tmp_path / "downloads/pets.rar", b"")
    source = packing.source(tmp_path)
    assert (list(source.files), source.doubts) == (sorted(under("anywhere/Pets/")), [])
    assert source.ignored == {f"downloads/{n}" for n in ("all.zip", "code.tar.gz", "pets.rar")}
    assert "unpacked: downloads/all.zip" in source.remarks[0]


def test_an_archive_of_tables_is_opened_beside_loose_data(tmp_path):
    write(tmp_path / "1.txt", b"one")
    write(tmp_path / "labels.zip", {"labels/train.csv": b"table"})
    assert contents(tmp_path) == {"1.txt": b"one", "labels/train.csv": b"table"}
    write(tmp_path / "train.csv", b"unpacked, and corrected")
    assert list(contents(tmp_path)) == ["1.txt", "train.csv"]


@pytest.mark.parametrize(
    "name", ["fox.rar", "fox.7z", "fox.part1.rar", "fox.zip", "cat/cat.7z.001"]
)
def test_an_archive_that_cannot_be_opened_stops(tmp_path, name):
    write(tmp_path / "dog/1.txt", b"one")
    write(tmp_path / name, b"?")
    assert re.search(f"{name}.*set `archives` to false", stop_of(tmp_path))
    assert contents(tmp_path, archives=False) == {"dog/1.txt": b"one"}


@pytest.mark.parametrize(
    "pieces", ["v2-00 v2-01", "a.tgz.aa a.tgz.ab", "a.tar.gz.001 a.tar.gz.002"]
)
def test_pieces_stop_with_the_command_that_joins_them(tmp_path, pieces):
    data = packed(".tar.gz", under("top/"))
    for name, own in zip(pieces.split(), [data[:9999], data[9999:]], strict=True):
        write(tmp_path / name, own)
    write(tmp_path / "labels.zip", {"labels/train.csv": b""})
    subprocess.run(re.search("`(cat .*?)`", stop_of(tmp_path))[1], shell=True, cwd=tmp_path)
    assert contents(tmp_path) == under("top/") | {"labels/train.csv": b""}


def test_a_damaged_inner_archive_stops_also_beside_other_data(tmp_path):
    path = write(tmp_path / "a.tar.gz", TREE | {"old.tar": packing.tar(TREE)[:2000]})
    with pytest.raises(IngestError, match=r"a.tar.gz is cut short or damaged: in old.tar"):
        contents(path)
    assert contents(path, archives=False) == TREE


@pytest.mark.parametrize("blocking", [1, 20, 40, 64, 100, 126, 2048])
def test_a_tar_may_have_any_usual_record_size(tmp_path, blocking):
    files = {"a.txt": b"a" * 51200}
    data = packing.tar(files)[: 51200 + 1536]
    data += bytes(-len(data) % (512 * blocking))
    assert contents(write(tmp_path / "a.tar", data)) == files


def test_a_builder_that_reads_archives_itself_still_gets_them(tmp_path):
    write(tmp_path / "a.zip", TREE)
    assert list(Source(tmp_path, Rules(lambda name: name.endswith(".zip"))).files) == ["a.zip"]
    assert list(Source(tmp_path, Rules(lambda name: True)).files) == sorted(TREE)
    write(tmp_path / "b.zip", TREE)
    assert list(Source(tmp_path, Rules(lambda name: True)).files) == ["a.zip", "b.zip"]


def test_an_error_of_the_plan_names_the_member_and_not_its_copy(tmp_path):
    def plan(source):
        raise IngestError(f"{source.read('cat/1.txt')} is wrong")

    with pytest.raises(IngestError, match=r"/a\.zip/cat/1\.txt is wrong"):
        packing.source(write(tmp_path / "a.zip", TREE)).planned_by(plan)


def test_a_single_file(tmp_path):
    write(tmp_path / "other.csv", b"no")
    assert contents(write(tmp_path / "log.csv", b"yes")) == {"log.csv": b"yes"}


def test_junk_and_look_ups_are_as_in_a_folder(tmp_path):
    files = TREE | {".git/a/b.txt": b"", "cat/._1.txt": b"", "odd/x.bin": b"x", "odd/.y": b""}
    for name, data in files.items():
        write(tmp_path / "tree" / name, data)
    seen = []
    for path in tmp_path / "tree", write(tmp_path / "a.zip", files):
        source = packing.source(path)
        before = set(source.ignored)
        found = [source.look_up(name) for name in ("odd", "odd/x.bin", ".git/a/b.txt", "od")]
        seen.append((before, found, source.ignored, list(source.files)))
    assert seen[0] == seen[1]
    assert seen[0][0] == {".git", "cat/._1.txt", "odd/x.bin", "odd/.y"}


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
def test_links_are_followed_inside_the_archive_only(tmp_path, kind):
    secret = write(tmp_path / "secret.txt", b"secret")
    files = {
        "a/1.txt": b"one",
        "a/up": Link(".."),
        "b": Link("a"),
        "soft.txt": Link("b/../a/1.txt"),
        "loop.txt": Link("loop.txt"),
        "out.txt": Link("../secret.txt"),
        "absolute.txt": Link(str(secret)),
    }
    assert contents(write(tmp_path / f"a{kind}", files)) == (
        dict.fromkeys(["a/1.txt", "b/1.txt", "soft.txt"], b"one")
        | dict.fromkeys(["loop.txt", "out.txt", "absolute.txt"])
    )


def test_of_two_members_with_one_name_the_later_counts(tmp_path):
    files = {"a.txt": b"old", "hard.txt": Link("a.txt", is_hard=True), "./a.txt": b"new"}
    assert contents(write(tmp_path / "a.tar", files)) == {"a.txt": b"new", "hard.txt": b"old"}


@pytest.mark.parametrize(
    ("name", "written_in", "is_doubtful"),
    [
        ("café/1", "utf-8", False),
        ("café/1", "cp437", False),
        ("cat\\1", "ascii", False),
        ("狗/1", "gbk", True),
        ("表\\1", "shift_jis", True),
        ("кот/1", "ibm866", True),
    ],
)
def test_zip_names_without_the_utf8_flag(tmp_path, name, written_in, is_doubtful):
    raw = name.encode(written_in)
    stand_in = "#" * len(raw)
    data = packing.zipped({f"{stand_in}.txt": b"", "b.txt": b""}).replace(stand_in.encode(), raw)
    path = write(tmp_path / "a.zip", data)
    if is_doubtful:
        assert "Set `encoding`" in stop_of(path)
    found = contents(path, encoding=written_in if is_doubtful else None)
    assert set(found) == {name.replace("\\", "/") + ".txt", "b.txt"}


def test_a_zip_name_with_its_unicode_form_beside_it(tmp_path):
    info, name = zipfile.ZipInfo("_.txt"), "猫.txt".encode()
    info.extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(b"_.txt")) + name
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(info, b"x")
    assert contents(tmp_path) == {"猫.txt": b"x"}


def test_an_unchanged_archive_is_not_listed_again(tmp_path, monkeypatch):
    reads = packing.Reads(monkeypatch)
    path = write(tmp_path / "a.tar.gz", TREE)
    first = packing.source(path, listings_dir=str(tmp_path / "kept"))
    assert 1 <= reads.passes(path) < 1.01
    for memory in {"listings": first.listings}, {"listings_dir": str(tmp_path / "kept")}:
        again = packing.source(path, **memory)
        assert [again.signer.sign(n) for n in TREE] == [first.signer.sign(n) for n in TREE]
        assert reads.passes(path) == 0
    then = {name: first.signer.sign(name) for name in TREE}
    os.utime(write(path, TREE | {"cat/1.txt": b"uno"}), (1, 1))
    edited = packing.source(path, listings=first.listings)
    assert [n for n, now in edited.files.items() if not edited.signer.matches(n, now, then[n])] == [
        "cat/1.txt"
    ]
    assert reads.passes(path) < 1.01

"""Reads the directory of a zip with `zipfile`, and makes the checks that it leaves out."""

import itertools
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator

from tfds_ingest.files.archives import unpacking
from tfds_ingest.files.archives.entries import Damaged, Entry, Refused
from tfds_ingest.files.ranges import AsFile, Range

_CODECS = {0: "", 8: "deflate", 12: "bzip2", 14: "lzma", 93: "zstd", 95: "xz"}
_OTHER_METHODS = {9: "Deflate64", 98: "PPMd"}
_HEADER = struct.Struct("<4s22xHH")  # The signature, and the lengths of the name and the extras.
_ENCRYPTED, _UTF8 = 0x41, 0x800
_UNICODE_PATH = 0x7075
_MAX_LINK_BYTES = 4096
_ZIP64_END_BYTES = 56 + 20  # Zip64's closing record and its locator, before the plain record.


def entries(
    data: Range, size: int, charge: Callable[[int], None], *, near: bool
) -> Iterator[Entry]:
    """Yields the entries in the order in which they lie, each with the offset of its header.

    The directory has no checksum, so if the zip is `near` at hand, each header is compared with it.
    A name that is not UTF-8 keeps its bytes as surrogates.
    """
    if is_last_piece(data, size):
        raise Refused(
            "is the last piece of a split zip. With its .z01 and the others beside it, join them "
            "by `zip -s 0 NAME.zip --out WHOLE.zip`."
        )
    try:
        infos = sorted(_directory(data, size), key=lambda info: info.header_offset)
        charge(sum(info.file_size + _HEADER.size for info in infos))
        for info, after in itertools.zip_longest(infos, infos[1:]):
            yield from _entry(data, info, after.header_offset if after else size, near)
    except Damaged:
        if size >> 32 and _closing_record(data, size)[0] == "plain":
            raise Refused(
                "is over 4 GiB but has no Zip64 records, as macOS writes it, so its directory is "
                "wrong. Unpack it on a Mac, or with `bsdtar -xf - < NAME.zip`, and give the folder."
            ) from None
        raise


def contents_offset(data: Range, header_offset: int) -> int:
    header = data.read_at(header_offset, _HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(b"PK\3\4"):
        raise Damaged("its directory points at no file")
    return header_offset + _HEADER.size + int(sum(_HEADER.unpack(header)[1:]))


def is_last_piece(data: Range, size: int) -> bool:
    """Whether its closing record says that the directory starts on this piece, not the first."""
    end = data.read_at(max(0, size - 22), 22)
    piece = end[4:6]
    return end.startswith(b"PK\5\6") and piece == end[6:8] and piece not in (b"\0\0", b"\xff\xff")


def _entry(data: Range, info: zipfile.ZipInfo, end: int, near: bool) -> Iterator[Entry]:
    raw = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8 else "cp437")
    name, offset = _name(info, raw), info.header_offset
    codec = _codec(info, name)
    if not 0 <= offset <= end - _HEADER.size - info.compress_size:
        raise Damaged(f"{name} overlaps another file, or lies outside the archive")
    if (near and not _is_header_of(data, offset, raw)) or (
        not codec and info.compress_size != info.file_size
    ):
        raise Damaged(f"its directory does not agree with the header of {name}")
    if info.create_system == 3 and stat.S_ISLNK(info.external_attr >> 16):
        contents = unpacking.part(data, contents_offset(data, offset), info.compress_size, codec)
        target = contents.read_at(0, min(info.file_size, _MAX_LINK_BYTES))
        yield Entry(name, link=target.decode(errors="surrogateescape"))
    elif not name.endswith("/"):
        yield Entry(name, offset, info.compress_size, codec, info.file_size, info.CRC)


def _directory(data: Range, size: int) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(AsFile(data, size)) as archive:
            infos = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError, OverflowError) as error:
        raise Damaged(f"the directory at its end is missing or corrupt ({error})") from None
    # `zipfile` takes the last directory that it finds. In a cut zip, that may be an inner zip's.
    if data.read_at(0, 4) == b"PK\3\4" and all(info.header_offset for info in infos):
        raise Damaged("the directory at its end is missing, or is that of another zip")
    # Nor does it compare the count. A count of 16 bits may have wrapped.
    stated = _closing_record(data, size)[1]
    if stated not in (0xFFFF, len(infos), len(infos) & 0xFFFF):
        raise Damaged(f"its directory lists {len(infos):,} of {stated:,} files")
    return infos


def _closing_record(data: Range, size: int) -> tuple[str, int]:
    """Whether it is "plain", "zip64" or "missing", and the count of files that it states."""
    for length in _ZIP64_END_BYTES + 22, 1 << 17:  # With no comment, and with the longest.
        tail = data.read_at(max(0, size - length), length)
        end = tail.rfind(b"PK\5\6", 0, -18)
        if end >= min(_ZIP64_END_BYTES, size - len(tail)):
            zip64 = tail[max(0, end - _ZIP64_END_BYTES) : end]
            if zip64.startswith(b"PK\6\6"):
                return "zip64", int.from_bytes(zip64[32:40], "little")
            return "plain", int.from_bytes(tail[end + 10 : end + 12], "little")
    return "missing", 0


def _codec(info: zipfile.ZipInfo, name: str) -> str:
    if info.flag_bits & _ENCRYPTED:
        raise Refused(f"is encrypted ({name} is). Unpack it with its password first.")
    if info.compress_type not in _CODECS:
        method = _OTHER_METHODS.get(info.compress_type, f"method {info.compress_type}")
        raise Refused(f"compresses {name} with {method}, which is not supported. Unpack it first.")
    return _CODECS[info.compress_type]


def _is_header_of(data: Range, offset: int, name: bytes) -> bool:
    header = data.read_at(offset, _HEADER.size + len(name))
    if header[_HEADER.size :].replace(b"\\", b"/") != name.replace(b"\\", b"/") or not name:
        return False
    return _HEADER.unpack_from(header)[:2] == (b"PK\3\4", len(name))


def _name(info: zipfile.ZipInfo, raw: bytes) -> str:
    """Its Unicode copy if it has one. macOS writes UTF-8 without saying so."""
    extra = b"" if info.flag_bits & _UTF8 else info.extra
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + length], extra[4 + length :]
        if kind == _UNICODE_PATH and field[1:5] == zlib.crc32(raw).to_bytes(4, "little"):
            raw = field[5:] or raw
    return raw.decode(errors="surrogateescape")

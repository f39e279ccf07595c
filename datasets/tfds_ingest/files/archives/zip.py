"""Reads the directory of a zip, and checks it against the header that precedes each file."""

import io
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator

from tfds_ingest.files.archives import ranges
from tfds_ingest.files.archives.entries import Entry, Refused

_CODECS = {0: "", 8: "deflate", 12: "bzip2", 14: "lzma", 93: "zstd", 95: "xz"}
_OTHER_METHODS = {9: "Deflate64", 98: "PPMd"}
_HEADER = struct.Struct("<4s22xHH")  # The signature, and the lengths of the name and the extras.
_ENCRYPTED, _UTF8 = 0x41, 0x800
_UNICODE_PATH = 0x7075
_MAX_LINK_BYTES = 4096
_ZIP64_END_BYTES = 56 + 20  # Zip64's closing record and its locator, before the plain record.


def entries(
    data: ranges.Range, size: int, charge: Callable[[int], None], warn: Callable[[str], None]
) -> Iterator[Entry]:
    """Yields the entries in the order in which they lie."""
    if is_last_piece(data, size):
        raise Refused(
            "is the last piece of a split zip. With its .z01 and the others beside it, join them "
            "by `zip -s 0 NAME.zip --out WHOLE.zip`."
        )
    infos = sorted(_directory(data, size), key=lambda info: info.header_offset)
    charge(sum(info.file_size + _HEADER.size for info in infos))
    # Some Windows programs write backslashes. Elsewhere one may be half of a Japanese letter.
    has_backslashes = not any("/" in info.orig_filename for info in infos)
    end, garbled = 0, None
    for info in infos:
        is_utf8 = info.flag_bits & _UTF8 or info.orig_filename.isascii()
        raw = info.orig_filename.encode("utf-8" if is_utf8 else "cp437")
        name = _unicode_name(info, raw)
        if name is None:
            name = info.orig_filename
            if any(letter > "\xff" for letter in name):  # Code page 437's lines and symbols.
                garbled = name
        name = name.replace("\\", "/") if has_backslashes else name
        codec = _codec(info, name)
        if not end <= info.header_offset < size:
            raise ranges.Damaged(f"{name} overlaps another file, or lies outside the archive")
        offset = _data_offset(data, info.header_offset, raw)
        if offset is None or (not codec and info.compress_size != info.file_size):
            raise ranges.Damaged(f"its directory does not agree with the header of {name}")
        end = offset + info.compress_size
        if info.create_system == 3 and stat.S_ISLNK(info.external_attr >> 16):
            contents = ranges.part(data, offset, info.compress_size, codec)
            target = contents.read_at(0, min(info.file_size, _MAX_LINK_BYTES))
            yield Entry(name, link=target.decode(errors="surrogateescape"))
        elif not name.endswith("/"):
            yield Entry(name, offset, info.compress_size, codec, info.file_size, info.CRC)
    if garbled:
        warn(
            f"does not say how its names are encoded, so they were read as code page 437, such as "
            f"{garbled}. If that is wrong, unpack it with `unzip -O ENCODING`."
        )


def is_last_piece(data: ranges.Range, size: int) -> bool:
    """Whether its closing record says that the directory starts on this piece, not the first."""
    end = data.read_at(max(0, size - 22), 22)
    piece = end[4:6]
    return end.startswith(b"PK\5\6") and piece == end[6:8] and piece not in (b"\0\0", b"\xff\xff")


def _directory(data: ranges.Range, size: int) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(io.BufferedReader(ranges.AsFile(data, size))) as archive:
            infos = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError, OverflowError) as error:
        raise ranges.Damaged(f"the directory at its end is missing or corrupt ({error})") from None
    # `zipfile` takes the last directory that it finds. In a cut zip, that may be an inner zip's.
    if data.read_at(0, 4) == b"PK\3\4" and all(info.header_offset for info in infos):
        raise ranges.Damaged("the directory at its end is missing, or is that of another zip")
    # Nor does it compare the count. A count of 16 bits may have wrapped.
    stated = _stated_count(data, size)
    if stated not in (0xFFFF, len(infos), len(infos) & 0xFFFF):
        raise ranges.Damaged(f"its directory lists {len(infos):,} of {stated:,} files")
    return infos


def _stated_count(data: ranges.Range, size: int) -> int:
    start = max(0, size - (1 << 17))  # The closing records, and the longest comment.
    tail = data.read_at(start, size - start)
    end = tail.rfind(b"PK\5\6", 0, -18)
    zip64 = tail[max(0, end - _ZIP64_END_BYTES) : end]
    count = zip64[32:40] if zip64.startswith(b"PK\6\6") else tail[end + 10 : end + 12]
    return int.from_bytes(count, "little")


def _codec(info: zipfile.ZipInfo, name: str) -> str:
    if info.flag_bits & _ENCRYPTED:
        raise Refused(f"is encrypted ({name} is). Unpack it with its password first.")
    if info.compress_type not in _CODECS:
        method = _OTHER_METHODS.get(info.compress_type, f"method {info.compress_type}")
        raise Refused(f"compresses {name} with {method}, which is not supported. Unpack it first.")
    return _CODECS[info.compress_type]


def _data_offset(data: ranges.Range, offset: int, name: bytes) -> int | None:
    """Where the contents begin. The directory has no checksum, so the name is compared."""
    header = data.read_at(offset, _HEADER.size + len(name))
    if header[_HEADER.size :].replace(b"\\", b"/") != name.replace(b"\\", b"/") or not name:
        return None
    signature, name_length, extra_length = _HEADER.unpack_from(header)
    is_sound = signature == b"PK\3\4" and name_length == len(name)
    return offset + len(header) + extra_length if is_sound else None


def _unicode_name(info: zipfile.ZipInfo, raw: bytes) -> str | None:
    """The name if it is known for sure. macOS writes UTF-8 without saying so."""
    extra = b"" if info.flag_bits & _UTF8 else info.extra
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + length], extra[4 + length :]
        if kind == _UNICODE_PATH and field[1:5] == zlib.crc32(raw).to_bytes(4, "little"):
            raw = field[5:] or raw
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return None

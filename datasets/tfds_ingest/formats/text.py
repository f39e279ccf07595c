"""Reads text files as people save them: any line ending, a BOM, UTF-16, Windows-1252, packed."""

import bz2
import codecs
import contextlib
import gzip
import io
import itertools
import os
import posixpath
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders

MAX_LINE_BYTES = 16 << 20
LINE_TOO_LONG = "the line is over the limit of 16 MiB"
# Stands for such a line in a block, so that later lines keep their numbers. It is a noncharacter.
TOO_LONG = "\uffff"

_GUESS_BYTES = 1 << 24  # Far more than a decompressor reads ahead.

_TABLE_NAME = re.compile(
    r"(.*)\.(?:csv|tsv|txt|dat|data|inter|json|jsonl|ndjson|parquet|pq|xlsx)(?:\.(?:gz|bz2|zst))?",
    re.IGNORECASE | re.DOTALL,
)
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5/\xfd",
}

_BOMS = {  # UTF-32 first, since its little-endian mark starts with that of UTF-16.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# An error handler, so that one stray byte does not garble the rest of a UTF-8 file.
AS_WINDOWS_1252 = "tfds_ingest.windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(AS_WINDOWS_1252, _as_windows_1252)


def is_table(name: str) -> bool:
    """Whether a file's name ends as those of tables do."""
    return bool(_TABLE_NAME.fullmatch(posixpath.basename(name)))


def table_stem(name: str) -> str:
    """`train` for `labels/train.csv.gz`."""
    base = posixpath.basename(name)
    return match[1] if (match := _TABLE_NAME.fullmatch(base)) else base


@contextlib.contextmanager
def open_binary(path: epath.PathLike) -> Iterator[IO[bytes]]:
    """Opens a file, unpacking it if it is compressed. A failure to read it names the file."""
    try:
        opened = folders.open_file(os.fspath(path))
    except OSError as error:
        raise IngestError(
            f"Cannot open {path}: {error.strerror or error}. Restore it or make it readable."
        ) from error
    with opened as file, _naming_damage(path, kind := _compression(file)):
        yield _unpacked(file, kind)


def guess_lines(path: epath.PathLike) -> int:
    """About how many lines a file has, going by its start. It may be compressed."""
    with folders.open_file(os.fspath(path)) as file:
        size = file.seek(0, os.SEEK_END)
        kind = _compression(file)
        with _naming_damage(path, kind):
            stream = _unpacked(file, kind)
            lines = stream.read(_GUESS_BYTES).count(b"\n")
            return lines * size // max(file.tell(), 1)


def _compression(file: IO[bytes]) -> str | None:
    """It leaves the file at its start."""
    file.seek(0)
    start = file.read(10)
    file.seek(0)
    return next((kind for kind, magic in _COMPRESSIONS.items() if re.match(magic, start)), None)


@contextlib.contextmanager
def _naming_damage(path: epath.PathLike, kind: str | None) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        if kind is None:
            raise
        raise IngestError(
            f"{path} is a damaged {kind} file ({error}). Download or compress it again."
        ) from error


def _unpacked(file: IO[bytes], kind: str | None) -> Any:
    if kind is None:
        return file
    if kind == "zstd":
        import pyarrow as pa

        return pa.CompressedInputStream(file, kind)
    return gzip.open(file) if kind == "gzip" else bz2.open(file)


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _BOMS.items():
        if head.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows as a zero in every other byte.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 16:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _encoding(path: epath.PathLike) -> str:
    with open_binary(path) as file:
        return _wide_encoding(file.read(4096)) or "utf-8"


@contextlib.contextmanager
def open_text(path: epath.PathLike) -> Iterator[IO[str]]:
    """Opens a file as text in which every line ending is "\\n". Byte-order marks may remain."""
    encoding = _encoding(path)
    with open_binary(path) as file:
        yield io.TextIOWrapper(
            file, encoding, AS_WINDOWS_1252 if encoding == "utf-8" else "replace"
        )


def read_blocks(path: epath.PathLike, size: int) -> Iterator[bytes]:
    """Yields the text as UTF-8, about `size` bytes at a time, in lines that end with "\\n"."""
    rest, is_too_long = b"", False
    for chunk in itertools.chain(_chunks(path, size), [b""]):
        if not chunk:  # The end of the file ends its last line.
            chunk = b"\n" if rest or is_too_long else b""
        elif b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        first, end = chunk.find(b"\n"), chunk.rfind(b"\n") + 1
        is_too_long |= len(rest) + (first if end else len(chunk)) > MAX_LINE_BYTES
        if not end:
            rest = b"" if is_too_long else rest + chunk
            continue
        start = first if is_too_long else 0
        block = (TOO_LONG.encode() if is_too_long else rest) + memoryview(chunk)[start:end]
        rest, is_too_long = chunk[end:], False
        # Files joined with `cat` have a mark at each seam, and DOS tools end on Ctrl-Z.
        if not block.isascii():
            block = block.decode("utf-8", AS_WINDOWS_1252).replace("\ufeff", "").encode()
        yield block.replace(b"\x1a", b"") if b"\x1a" in block else block


def _chunks(path: epath.PathLike, size: int) -> Iterator[bytes]:
    """Narrow text is not decoded here, which would take longer than parsing it does."""
    if _encoding(path) != "utf-8":
        with open_text(path) as wide:
            yield from iter(lambda: wide.read(size).encode(), b"")
        return
    with open_binary(path) as file:
        while chunk := file.read(size):
            while chunk.endswith(b"\r") and (following := file.read(1)):  # Perhaps half a CRLF.
                chunk += following
            yield chunk


def read_lines(path: epath.PathLike) -> Iterator[tuple[int, str | None]]:
    """Yields each line without its ending, numbered from 1. One that is too long is None."""
    lines = (
        line for block in read_blocks(path, 1 << 16) for line in block.decode().split("\n")[:-1]
    )
    return enumerate((None if line == TOO_LONG else line for line in lines), 1)

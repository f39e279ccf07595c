"""Reads text files, compressed or not, with any line ending.

Text is UTF-8, or what its byte-order mark says. `encoding` is for files that have no mark.
"""

import bz2
import codecs
import contextlib
import dataclasses
import io
import os
import posixpath
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import webencodings
from etils import epath
from zlib_ng import gzip_ng, zlib_ng

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders

MAX_LINE_BYTES = 16 << 20
LINE_TOO_LONG = "the line is over the limit of 16 MiB"
# Stands for such a line in a block, so that later lines keep their numbers. It is a noncharacter.
TOO_LONG = "\uffff"
_MAX_SKIPPED_BYTES = 128 << 20  # The end of a longer line is not waited for.

_NAME_IT = (
    "Set `encoding` to the one that the text was saved in, such as windows-1252 (Western "
    "European), windows-1251 (Cyrillic), shift_jis, gbk, big5 or euc-kr."
)

_TABLE_NAME = re.compile(
    r"(.*)\.(?:csv|tsv|txt|dat|data|inter|json|jsonl|ndjson|parquet|pq|xlsx)(?:\.(?:gz|bz2|zst))?",
    re.IGNORECASE | re.DOTALL,
)
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5/\xfd",
}


class WrongEncoding(IngestError):
    """A file is not text in the encoding that it was read in."""


class EndlessLine(IngestError):
    """A line is too long even to be skipped."""


@dataclasses.dataclass(frozen=True)
class Loaded(os.PathLike[str]):
    """A file that is in memory. Every reader of text and tables takes it in place of a path."""

    path: str
    data: bytes = dataclasses.field(repr=False)

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


def load(path: epath.PathLike, limit: int) -> epath.PathLike:
    """Reads a file once, for a caller that will look at it in several ways.

    One that unpacks to over `limit` bytes stays a path.
    """
    with open_binary(path) as file:
        data = file.read(limit + 1)
    return Loaded(os.fspath(path), data) if len(data) <= limit else path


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
        opened = (
            io.BytesIO(path.data)
            if isinstance(path, Loaded)
            else folders.open_file(os.fspath(path))
        )
    except OSError as error:
        raise IngestError(
            f"Cannot open {path}: {error.strerror or error}. Restore it or make it readable."
        ) from error
    with opened as file, _naming_damage(path, kind := _compression(file)):
        yield _unpacked(file, kind)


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
    except (OSError, EOFError, zlib_ng.error) as error:  # type: ignore[misc]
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
    return gzip_ng.open(file) if kind == "gzip" else bz2.open(file)


def find_encoding(name: str | None) -> webencodings.Encoding:
    """The encoding that the web or Python knows by this name. None is UTF-8."""
    name = name or "utf-8"
    try:
        return webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))
    except LookupError:
        raise IngestError(f"`encoding` is {name!r}, which is unknown. {_NAME_IT}") from None


def read_chunks(path: epath.PathLike, size: int, encoding: str | None = None) -> Iterator[str]:
    """Yields the text, about `size` bytes at a time, with "\\n" for every line ending."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line, assumed = 1, find_encoding(encoding)

    def blocks(file: IO[bytes]) -> Iterator[bytes]:
        nonlocal line
        while block := file.read(size):
            yield block
            line += count_lines(block)

    with open_binary(path) as file:
        try:
            chunks, assumed = webencodings.iter_decode(blocks(file), assumed, errors="strict")
            for index, chunk in enumerate(chunks):
                if index == 0 and "\0" in chunk[:2]:  # Valid UTF-8, but never meant as such.
                    raise WrongEncoding(
                        f"{path} is not {assumed.name} text: it starts with a zero byte, as "
                        "UTF-16 with no byte-order mark does. Set `encoding` to utf-16le or "
                        "utf-16be, or save the file as UTF-8."
                    )
                # Files joined with `cat` have a mark at each seam, and DOS tools end on Ctrl-Z.
                if "\ufeff" in chunk or "\x1a" in chunk:
                    chunk = chunk.replace("\ufeff", "").replace("\x1a", "")
                yield newlines.decode(chunk)
        except UnicodeDecodeError as error:
            before, after = error.object[: error.start], error.object[error.start :]
            line += before.count(b"\n")
            near = before.rpartition(b"\n")[2][-20:] + after.partition(b"\n")[0][:20]
            raise WrongEncoding(
                f"{path} is not {assumed.name} text: line {line:,} has the bytes "
                f"{repr(near.strip())[1:]}. {_NAME_IT} Or save the file as UTF-8."
            ) from None
    yield newlines.decode("", final=True)


def count_lines(block: bytes) -> int:
    """NumPy counts several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def read_text(path: epath.PathLike, encoding: str | None = None) -> str:
    """A whole file. See `read_chunks`."""
    return "".join(read_chunks(path, 1 << 20, encoding))


def read_blocks(path: epath.PathLike, size: int, encoding: str | None = None) -> Iterator[bytes]:
    """Yields the text as UTF-8, about `size` bytes at a time, in lines that end with "\\n"."""
    rest, skipped = bytearray(), 0  # The start of the last line, or its size if it is too long.
    for chunk in map(str.encode, read_chunks(path, size, encoding)):
        end = chunk.rfind(b"\n") + 1
        first = chunk.index(b"\n") if end else len(chunk)
        if skipped or len(rest) + first > MAX_LINE_BYTES:
            if not skipped:
                yield f"{TOO_LONG}\n".encode()
            rest, skipped = bytearray(), skipped + len(rest) + first
        if skipped > _MAX_SKIPPED_BYTES:
            raise EndlessLine(
                f"{path} has a line that is far over the limit of 16 MiB. If the file is damaged, "
                "restore it. Otherwise save it with a line for each row."
            )
        if end:
            if block := b"".join([rest, memoryview(chunk)[first + 1 if skipped else 0 : end]]):
                yield block
            rest, skipped = bytearray(), 0
        if not skipped:
            rest += chunk[end:]
    if rest:
        yield bytes(rest + b"\n")


def read_lines(
    path: epath.PathLike, encoding: str | None = None
) -> Iterator[tuple[int, str | None]]:
    """Yields each line without its ending, numbered from 1. One that is too long is None."""
    blocks = read_blocks(path, 1 << 16, encoding)
    lines = (line for block in blocks for line in block.decode().split("\n")[:-1])
    return enumerate((None if line == TOO_LONG else line for line in lines), 1)

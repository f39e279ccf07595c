"""Appends to youtube_ids.csv, so that a kill at any moment costs no finished row."""

import itertools
import os
import pathlib
import shutil

from tfds_ingest.youtube8m.id_table import COLUMNS, PLAIN_ROW, IdTable

_HEADER = ",".join(COLUMNS).encode()


def is_plain(path: pathlib.Path) -> bool:
    """Whether the file starts as ours do, so that our rows can follow."""
    with path.open("rb") as file:
        return file.readline(100) in (_HEADER + b"\n", _HEADER + b"\r\n")


def mend_last_line(path: pathlib.Path) -> None:
    """Drops a row that a full disk or a power cut tore: `abcd,` would read as a video gone."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 64, 0))
        _, newline, last = file.read().rpartition(b"\n")
    if not newline or not last:
        return
    row = PLAIN_ROW.fullmatch(last.decode("latin-1").strip())
    if row and row[2]:
        with path.open("ab") as file:
            file.write(b"\n")
    else:
        os.truncate(path, size - len(last))


def rewrite(path: pathlib.Path, table: IdTable) -> pathlib.Path:
    """Replaces the file by the table's rows in plain form. Returns where the old one is kept."""
    backups = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    backup = next(name for name in backups if not name.exists())
    shutil.copyfile(path, backup)
    staged = path.with_name(f".{path.name}.new")
    with staged.open("wb") as file:
        file.write(_HEADER + b"\n")
        file.writelines(b"%s,%s\n" % row for row in zip(table.ids, table.youtube_ids, strict=True))
    staged.replace(path)
    return backup


def append(path: pathlib.Path, id: str, youtube_id: str) -> None:
    """Adds a row in one write. The file is made with its first row, so a failed run leaves none."""
    with path.open("ab") as file:
        header = b"" if file.tell() else _HEADER + b"\n"
        file.write(header + f"{id},{youtube_id}\n".encode())

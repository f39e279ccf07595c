import csv
import gzip
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfds_ingest import IngestError
from tfds_ingest.formats import table, text

CELL = st.text('aé1 ,;\t|"\n', min_size=1, max_size=6).filter(lambda cell: cell == cell.strip())


@given(
    st.lists(st.tuples(CELL, CELL), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_csv_writes_is_read_back(rows, delimiter, encoding, quoting):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
    writer.writerows([["A title"], ["Key", "Other Name"], *rows])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "table.csv").write_bytes(buffer.getvalue().encode(encoding))
        found = table.read_table(path, {"key"})
    assert [(row["key"], row["other_name"]) for _, row in found.rows] == rows
    assert not found.malformed


def test_one_stray_byte_does_not_garble_the_rest(tmp_path):
    (tmp_path / "a").write_bytes("né\n".encode() + "né\n".encode("cp1252"))
    assert list(text.read_lines(tmp_path / "a")) == [(1, "né"), (2, "né")]


def test_a_gzip_file_cut_short_is_an_error_not_fewer_lines(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"line\n" * 1000)[:-12])
    with pytest.raises(IngestError, match=r"a\.gz is a damaged gzip file"):
        list(text.read_lines(tmp_path / "a.gz"))

"""One table gives the same rows in every format, and a malformed row costs only itself."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import itertools
import json
import tempfile
import uuid
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tfds_ingest import IngestError
from tfds_ingest.formats import tables, text
from tfds_ingest.formats.tables import delimited, json_rows

NAMES = ["id", "Time Start", "note"]
ROWS = [("007", 1.5, 'a "b", c'), ("7", 2, None), ("é", 30, "d")]
AS_TEXT = [("007", "1.5", 'a "b", c'), ("7", "2", None), ("é", "30", "d")]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def as_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def as_parquet(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


def as_workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "d/m/yy h:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def opened(folder, content, name="table", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.open_table(folder / name, **options)


FORMATS = {
    "csv": (as_csv([NAMES, *ROWS]).encode(), 2),
    "utf-16": (as_csv([NAMES, *ROWS], delimiter="\t").encode("utf-16"), 2),
    "json lines": ("\n".join(map(json.dumps, RECORDS)).encode(), 1),
    "json array": (json.dumps(RECORDS).encode(), 1),
    "indented json array": (json.dumps(RECORDS, indent=2).encode("utf-8-sig"), 1),
    "parquet": (as_parquet(pa.Table.from_pylist(RECORDS)), 1),
    "xlsx": (as_workbook(a=[["A title"], [], NAMES, *ROWS]), 4),
}
PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize(
    ("kind", "packer"),
    [*zip(FORMATS, itertools.repeat("plain")), *zip(FORMATS, itertools.cycle([*PACKERS][1:]))],
)
def test_every_format_gives_the_same_rows(tmp_path, kind, packer):
    content, first = FORMATS[kind]
    table = opened(tmp_path, PACKERS[packer](content))
    rows = table.read()
    assert (rows.frame.columns, rows.frame.rows(), rows.malformed) == (NAMES, AS_TEXT, [])
    assert rows.lines.to_list() == [first, first + 1, first + 2]
    assert table.read([table.find("time_start")], limit=1).frame.rows() == [("1.5",)]


@pytest.mark.parametrize("packer", ["gzip", "bzip2", "zstd"])
def test_a_file_cut_short_is_an_error_not_fewer_rows(tmp_path, packer):
    content = PACKERS[packer]("".join(f"{n},{n * n}\n" for n in range(50_000)).encode())
    with pytest.raises(IngestError, match=f"table is a damaged {packer} file"):
        opened(tmp_path, content[:-12]).read()


CELL = st.text('aé ,;\t|"\\\n', min_size=1, max_size=6).filter(lambda cell: cell == cell.strip())


@settings(max_examples=25)
@given(
    st.lists(st.tuples(CELL, CELL), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 200),
)
def test_whatever_csv_writes_is_read_back(pairs, delimiter, encoding, quoting, block_bytes):
    rows = [(a, str(number), b) for number, (a, b) in enumerate(pairs)]
    content = as_csv(
        [["A title"], ["Key", "n", "Other"], *rows], delimiter=delimiter, quoting=quoting
    )
    with (
        tempfile.TemporaryDirectory() as f,
        mock.patch.object(delimited, "BLOCK_BYTES", block_bytes),
    ):
        found = opened(
            Path(f),
            content.encode(encoding),
            header=lambda cells: "Key" in cells,
            encoding=encoding,
        ).read()
    assert (found.frame.rows(), found.malformed) == (rows, [])


@settings(max_examples=30)
@given(
    st.lists(
        st.lists(
            st.sampled_from(["1", "a", "b", "", " ", "# x", '"c"', '""', "x^"]),
            min_size=1,
            max_size=3,
        ),
        max_size=4,
    ),
    st.sampled_from([",", "\t", "::", " "]),
)
def test_the_quick_path_reads_what_the_careful_one_does(rows, delimiter):
    content = "".join(delimiter.join(row) + "\n" for row in [["a", "b"], ["1", "2"], *rows])
    with tempfile.TemporaryDirectory() as folder:
        table = opened(Path(folder), content, header=lambda cells: cells == ["a", "b"])
        quick = table.read()
        with mock.patch.object(delimited, "_as_columns", return_value=None):
            careful = table.read()
    assert (quick.frame.rows(), quick.malformed) == (careful.frame.rows(), careful.malformed)
    assert quick.lines.to_list() == careful.lines.to_list()


def strays(first):
    notes = {2: '"12 inch', 10: '7 inch"'}
    return [(first.format(n), notes.get(n, "fine")) for n in range(1, 13)]


@pytest.mark.parametrize("first", ["{}", "clip {}.mp4", "clip{}"])
def test_rows_between_two_stray_quotes_are_kept(tmp_path, first):
    content = "".join(f"{a},{b}\n" for a, b in strays(first))
    assert opened(tmp_path, content, header=False).read().frame.rows() == strays(first)


def test_a_malformed_row_does_not_hide_two_stray_quotes(tmp_path):
    content = "".join(f"{a},{b}\n" for a, b in strays("{}")).replace("5,fine", "5")
    rows = opened(tmp_path, content, header=False).read()
    assert (len(rows.frame), rows.malformed) == (11, [(5, "it has 1 fields, not 2")])


def test_quotes_may_be_escaped_with_a_backslash(tmp_path):
    content = 'n,note\n1,"a 5\\" disk"\n2,plain\n3,"a 7\\" one, too"\n4,"C:\\"\n'
    notes = opened(tmp_path, content).read().frame["note"].to_list()
    assert notes == ['a 5" disk', "plain", 'a 7" one, too', "C:\\"]


@pytest.mark.parametrize(
    ("content", "header", "rows"),
    [
        ("id,labels\na,1;2;3\nb,4;5;6\n", True, [("a", "1;2;3"), ("b", "4;5;6")]),
        ("a\t1,500,000\nb\t2,500,000\n", None, [("a", "1,500,000"), ("b", "2,500,000")]),
        ("1,\t2\n3,\t4\n", None, [("1", "2"), ("3", "4")]),
        ("a.mp4,x\nb.mp4,y\n", None, [("a.mp4", "x"), ("b.mp4", "y")]),
        ("id,label\na,\nb,\n", True, [("a", None), ("b", None)]),
        ("id,label\na,\nb,\n", lambda cells: "label" in cells, [("a", None), ("b", None)]),
        ("a.mp4\nb.mp4\n", None, [("a.mp4",), ("b.mp4",)]),
        ("name\na b\nc d\n", lambda cells: "name" in cells, [("a b",), ("c d",)]),
    ],
)
def test_the_delimiter_is_the_one_that_cuts_all_rows_alike(tmp_path, content, header, rows):
    assert opened(tmp_path, content, header=header).read().frame.rows() == rows


def test_the_rest_of_a_ragged_row_can_be_a_list(tmp_path):
    table = opened(tmp_path, "a 1 3 5\nb 2\nc 4\n")
    rows = table.read(["column_1", "column_2"], rest="column_2").frame.rows()
    assert rows == [("a", ["1", "3", "5"]), ("b", ["2"]), ("c", ["4"])]
    assert table.read().malformed == [(1, "it has 4 fields, not 2")]


@pytest.mark.parametrize("last", ["", "{oops"])
def test_json_keeps_its_lists_with_or_without_a_bad_line(tmp_path, last):
    record = {"a": [1, "007"], "b": [{"x": 2.0}, {"y": True}], "c": "\U0001f600"}
    rows = opened(tmp_path, json.dumps(record) + "\n" + last).read()
    objects = [{"x": "2", "y": None}, {"x": None, "y": "true"}]
    assert rows.frame.rows() == [(["1", "007"], objects, "\U0001f600")]
    assert rows.malformed == [(2, "the line is not a JSON object")] * bool(last)


@pytest.mark.parametrize("early", [2000, 300_000])
def test_a_key_that_comes_late_is_found_on_request(tmp_path, early):
    content = '{"a": 1}\n' * early + '{"a": 1, "b": 2}\n'
    assert opened(tmp_path, content, all_keys=True).read().frame.row(-1) == ("1", "2")


@pytest.mark.parametrize("early", [None, []])
def test_a_list_that_comes_late_is_a_list(tmp_path, early):
    rows = [{"a": '"b": 1', "b": early}] * 2000 + [{"a": "x", "b": [{"c": 2}]}]
    table = opened(tmp_path, "\n".join(map(json.dumps, rows)), all_keys=True)
    assert table.lists == {"b": ["c"]}


@pytest.mark.parametrize("content", ["", " \n", '{\n "a": {"b": 1}\n}', "[1, 2]", "[]"])
def test_other_files_are_no_tables(tmp_path, content):
    with pytest.raises(tables.NotATable):
        opened(tmp_path, content)


@settings(max_examples=25)
@given(
    st.lists(st.text('aé"\\,[]{}\n', min_size=1).map("<{}>".format), min_size=1, max_size=4),
    st.sampled_from([None, 1]),
    st.integers(8, 80),
)
def test_a_json_array_is_read_wherever_a_block_ends(notes, indent, block_bytes):
    records = [{"note": note, "more": [{"n": note}]} for note in notes]
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.multiple(json_rows, _BLOCK_BYTES=block_bytes, _SEARCH_BYTES=block_bytes),
    ):
        rows = opened(Path(folder), json.dumps(records, indent=indent, ensure_ascii=False)).read()
    assert (rows.frame.to_dicts(), list(rows.lines)) == (records, [*range(1, len(notes) + 1)])


@pytest.mark.parametrize(
    "form", ["// An export\n{}", "Ratings, 2020\r\n\r\n{}", "```json\n{}\n```"]
)
@pytest.mark.parametrize("indent", [None, 1])
def test_a_title_above_a_json_array_is_passed_over(tmp_path, form, indent):
    records = [{"user": "a", "item": "x"}, {"user": "b", "item": "y"}]
    rows = opened(tmp_path, form.format(json.dumps(records, indent=indent)), "log.json").read()
    assert (rows.frame.to_dicts(), list(rows.malformed)) == (records, [])


def test_a_header_above_cells_of_json_is_no_title(tmp_path):
    table = opened(tmp_path, 'events\tuser\n[{"a": 1}]\t7\n[{"a": 2}]\t8\n', "log.tsv")
    assert table.read().frame["user"].to_list() == ["7", "8"]


def test_a_json_array_may_hold_nan_a_stray_value_and_a_last_comma(tmp_path):
    rows = opened(tmp_path, '[{"a": NaN}, 5, {"a": 1},\n]\n').read()
    assert (rows.frame.rows(), [line for line, _ in rows.malformed]) == ([(None,), ("1",)], [2])


@pytest.mark.parametrize(
    "end",
    [
        "",
        ', {"a": 2',
        ', {"a": "2}, {"a": "3}]',
        ", oops]",
        ', // b\n{"a": 2}]',
        '}, {"a": 2}]',
        ', {"a": "\n"}]',
    ],
)
def test_a_damaged_json_array_is_an_error(tmp_path, end):
    with pytest.raises(IngestError, match=r"table is not valid JSON.* element \d"):
        opened(tmp_path, '[{"a": 0}, {"a": 1}' + end).read()


def test_the_end_of_an_endless_line_is_not_waited_for(tmp_path):
    endless = gzip.compress(b"9" * (10 << 20)) * 20 + b"damage that is never reached"
    with pytest.raises(text.EndlessLine, match=r"table has a line .* 16 MiB"):
        opened(tmp_path, gzip.compress(b"a,b\n1,") + endless)
    with pytest.raises(tables.NotATable, match="first line"):
        opened(tmp_path, endless)


def test_rare_parquet_types_are_read(tmp_path):
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    columns = {
        "offset": pa.array([noon], pa.timestamp("ms", "+05:30")),
        "decimal": pa.array([decimal.Decimal(10**45)], pa.decimal256(50, 0)),
        "uuid": pa.array([uuid.UUID(int=1).bytes], pa.uuid()),
        "pair": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
    }
    row = opened(tmp_path, as_parquet(pa.table(columns))).read().frame.row(0)
    assert row == ("2020-01-01 12:00:00.000", str(10**45), str(uuid.UUID(int=1)), ["1", "2"])


def test_sheets_with_one_header_are_one_table(tmp_path):
    day = datetime.datetime(2010, 12, 1, 8, 26)
    content = as_workbook(a=[["n", "t"], [1, day]], notes=[["Hello"]], b=[["n", "t"], [2, day]])
    table = opened(tmp_path, content, header=True)
    assert table.read().frame.rows() == [(n, "2010-12-01 08:26:00") for n in "12"]
    assert list(table.sheets) == ["a", "notes", "b"]
    assert table.sheets["b"].read().frame["n"].to_list() == ["2"]


@pytest.mark.parametrize("last", [["Total", 3], ["", "Grand Total"], ["TOTAL:", ""], ["Sum", 1.5]])
@pytest.mark.parametrize("save", [as_csv, lambda rows: as_workbook(a=rows)])
def test_a_last_row_of_totals_is_passed_over(tmp_path, save, last):
    rows = [["name", "n"], ["Total", 1], ["total", 2]]
    table = opened(tmp_path, save([*rows, last] if last[0] else [*rows, [*last, 3]]), header=True)
    assert table.read(["name", "n"]).frame.rows() == [("Total", "1"), ("total", "2")]


def test_a_loaded_file_is_not_opened_again(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(FORMATS["csv"][0]))
    loaded = text.load(tmp_path / "a", 1000)
    (tmp_path / "a").unlink()
    assert tables.open_table(loaded).read().frame.rows() == AS_TEXT


@pytest.mark.parametrize(
    ("word", "saved_as", "named"),
    [
        ("crème", "cp1252", "windows-1252"),
        ("crème", "latin-1", "latin-1"),
        ("猫①", "cp932", "shift_jis"),
        ("猫", "cp932", "cp932"),
        ("喆", "gbk", "gbk"),
        ("cat", "utf-16-le", "utf-16le"),
        ("cat", "utf-16-be", "utf-16be"),
    ],
)
def test_another_encoding_stops_until_it_is_named(tmp_path, word, saved_as, named):
    content = f"n,word\n1,{word}\n".encode(saved_as)
    with pytest.raises(text.WrongEncoding, match=r"table is not utf-8 text.*`encoding`"):
        opened(tmp_path, content).read()
    assert opened(tmp_path, content, encoding=named).read().frame.rows() == [("1", word)]


def test_the_stop_names_the_line_however_far_down(tmp_path):
    (tmp_path / "a").write_bytes("né\r\n".encode() * 50_000 + "né\n".encode("cp1252"))
    with pytest.raises(IngestError, match=r"line 50,001 has the bytes 'n\\xe9'"):
        list(text.read_lines(tmp_path / "a"))


def test_a_byte_order_mark_overrules_the_encoding(tmp_path):
    (tmp_path / "a").write_bytes("né".encode("utf-8-sig"))
    assert text.read_text(tmp_path / "a", "shift_jis") == "né"
    with pytest.raises(IngestError, match="'klingon', which is unknown"):
        text.read_text(tmp_path / "a", "klingon")


@given(st.text("aé\r\n", max_size=30), st.integers(1, 4))
def test_lines_do_not_depend_on_where_blocks_end(content, size):
    lines = io.StringIO(content, newline=None).read().splitlines()
    expected = "".join(f"{text.TOO_LONG if len(line.encode()) > 5 else line}\n" for line in lines)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(text, "MAX_LINE_BYTES", 5):
        (path := Path(folder) / "a").write_bytes(content.encode())
        assert b"".join(text.read_blocks(path, size)).decode() == expected

"""The formats of a log, and the ways in which people save them."""

import bz2
import csv
import datetime
import gzip
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rating_sequences.logs import HEADER, make_plan, parquet, read_events, save, stop, write
from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import delimited

EVENTS = [
    ("1", "30", 4.5, 978300760),
    ("1", "007", 0.0, 978300761),
    ("1", "7", 6.0, 978300762),
    ("2", "0108775015", 3.0, 978300700),
    ("2", "30", 0.5, 978300900),
]
ROWS = [EVENTS[i] for i in (2, 3, 0, 4, 1)]


def table(delimiter=",", header=HEADER, rows=ROWS, cell=str):
    rows = [*([header] if header else []), *rows]
    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows)


def json_lines(keys, rows=ROWS, **extra):
    return "".join(json.dumps(dict(zip(keys, row, strict=True)) | extra) + "\n" for row in rows)


AMAZON = json_lines(
    ("reviewerID", "asin", "overall", "unixReviewTime"),
    reviewTime="01 1, 2001",
    reviewText='Good, "so"\ngood',
    helpful=[0, 1],
    style={"Format:": " DVD"},
)
FOLDERS = {
    "ml-100k": {
        "ml-100k/u.data": table("\t", None),
        "ml-100k/u1.base": table("\t", None, ROWS[:3]),
        "ml-100k/u.user": "1|24|M|technician|85711\n",
        "ml-100k/README": "About this\n",
    },
    "ml-1m": {
        "ratings.dat": table("::", None),
        "users.dat": "1::F::1::10::48067\n2::M::56::16::70072\n",
        "movies.dat": "7::Misérables (1995)::Drama\n".encode("latin-1"),
        "tags.dat": "1::7::sad::978300762\n",
    },
    "ml-25m": {
        "ratings.csv": table(header=("userId", "movieId", "rating", "timestamp")),
        "tags.csv": "userId,movieId,tag,timestamp\n1,7,sad,978300762\n",
        "links.csv": "movieId,imdbId,tmdbId\n7,1,2\n",
        "genome-scores.csv": "movieId,tagId,relevance\n7,1,0.5\n",
        "README.txt": "Summary\n=======\n",
    },
    "amazon json": {
        "reviews_Games_5.json.gz": gzip.compress(AMAZON.encode()),
        "meta_Games.json.gz": gzip.compress(b"{'asin': '30'}\n"),
    },
    "amazon 2023": {
        "Games.jsonl": json_lines(("user_id", "parent_asin", "rating", "timestamp"), asin="x")
    },
    "amazon csv": {"ratings_Games.csv": table(header=None)},
    "recbole": {
        "ml.inter": table(
            "\t", ("user_id:token", "item_id:token", "rating:float", "timestamp:float")
        ),
        "ml.item": "item_id:token\tyear:token\n7\t1995\n",
    },
    "parquet": {"log.parquet": parquet(**dict(zip(HEADER, zip(*ROWS, strict=True), strict=True)))},
    "several files": {
        "2000/a.csv": table(rows=ROWS[:2]),
        "2001/b.TSV.GZ": gzip.compress(table("\t", rows=ROWS[2:4]).encode()),
        "2001/c.jsonl": json_lines(HEADER, ROWS[4:]),
        "2001/d.csv": table(rows=[]),
    },
    "json array": {"log.json.bz2": bz2.compress(f"[{','.join(AMAZON.splitlines())}]".encode())},
    "spaces": {"log.txt": table("   ", None)},
}
CLEAN = table()
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "bom and no header": table(header=None).encode("utf-8-sig"),
    "utf-16": table("\t").encode("utf-16"),
    "totals": CLEAN + "Total,,14,\n",
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n") + ",,,\n",
    "no last line end": CLEAN.rstrip(),
    "trailing spaces": CLEAN.replace("\n", " \t\n"),
    "spaces after commas": table(", "),
    "semicolons and decimal commas": table(";").replace(".", ","),
    "the same with no header": table(";", None).replace(".", ","),
    "spaces and decimal commas": table(" ", None).replace(".", ","),
    "quoted decimal commas": table(cell=lambda value: f'"{value}"').replace(".", ","),
    "pipes": table("|"),
    "header in words": table(header=("USER ID", " Item-Id", "Rating (stars)", "TimeStamp ")),
    "title": "Ratings by user and item,,,\n,,,\n" + CLEAN,
    "title and no header": "Ratings of 2001\n\n" + table(header=None),
    "comments": "# Exported: today\n# Rows: 5\n" + CLEAN + "# end, of, the, log\n",
    "separator line": "sep=;\n" + table(";"),
    "units": CLEAN.replace("\n", "\n-,-,stars,s\n", 1),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "other order": table(header=HEADER[::-1], rows=[row[::-1] for row in ROWS]),
    "pandas index": table(header=("", *HEADER), rows=[(n, *r) for n, r in enumerate(ROWS)]),
    "reviews": table(header=("text", *HEADER), rows=[('"a,\n""b"",1,2\n"', *r) for r in ROWS]),
    "stray quotes": table("\t", ("text", *HEADER), [('"5 disks', *r) for r in ROWS]),
    "joined files": table(rows=ROWS[:2]) + "\ufeff" + table(rows=ROWS[2:]),
    "times with a point": table(rows=[(*r[:3], f"{r[3]}.0") for r in ROWS]),
    "ids with a point": table(rows=[(f"{r[0]}.0", *r[1:]) for r in ROWS]),
    "exponents": table(rows=[(*r[:2], f"{r[2]:.18e}", f"{r[3]:.18e}") for r in ROWS]),
    "thousands commas": table(rows=[(*r[:3], f'"{r[3]:,}"') for r in ROWS]),
    "thousands points": table(";", rows=[(*r[:3], f"{r[3]:,}".replace(",", ".")) for r in ROWS]),
    "json with NaN": json_lines(HEADER, price=float("nan")),
    "json with spaces": json_lines(HEADER).replace('{"', '{ "'),
}


@pytest.mark.parametrize("kind", FOLDERS)
def test_each_format_is_found_in_its_folder(tmp_path, kind):
    events, plan = read_events(save(tmp_path, FOLDERS[kind]))
    assert events == EVENTS
    assert (plan.used, plan.bad, plan.stats["timestamp_unit"]) == (5, [], "unchanged")


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_reads_as_the_clean_one(tmp_path, way):
    events, plan = read_events(save(tmp_path, {"log.csv": SAVED[way]}))
    assert (events, plan.bad) == (EVENTS, [])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_survive_each_encoding(tmp_path, encoding):
    save(tmp_path, {"log.csv": "user,item\nZoë,café\nZoë,€\n".encode(encoding)})
    options = {"encoding": encoding} if encoding == "cp1252" else {}
    if options:
        stop(tmp_path, "log.csv is not utf-8 text: line 2.*`encoding`")
    assert read_events(tmp_path, **options)[0] == [("Zoë", "café", 0, 0), ("Zoë", "€", 0, 0)]


@settings(max_examples=5)
@given(
    notes=st.lists(st.text('a ,;"\n\t', max_size=8), min_size=5, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    block_chars=st.integers(1, 120),
)
def test_quoted_text_is_read_wherever_a_block_ends(notes, delimiter, quoting, block_chars):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerow(("before", *HEADER, "after"))
    writer.writerows((note, *row, note) for note, row in zip(notes, ROWS, strict=True))
    last_line = file.getvalue().count("\n") + 1
    writer.writerow(("", 1, 2, "five", 3, ""))
    with (
        tempfile.TemporaryDirectory() as f,
        mock.patch.object(delimited, "BLOCK_BYTES", block_chars),
    ):
        events, plan = read_events(save(Path(f), {"log.csv": file.getvalue()}))
    assert events == EVENTS
    assert [bad.source for bad in plan.bad] == [f"log.csv:{last_line}"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,9", "it has 2 fields, not 4"),
        ("1,9,4,5,978300765", "it has 5 fields, not 4"),
        (",9,4,978300765", "the user is missing"),
        ("1,9,good,978300765", 'the rating "good" is not a number'),
        ('1,9,"4,500",978300765', "decimal comma or a thousands one"),
        ("1,9,4,soon", 'the timestamp "soon"'),
        ("1,9,4,99999999999999999999", "64-bit"),
        ("1,9,4,9.78301E+08", "rounded"),
        ("1,9,4,2001-01-01", "most are numbers"),
        ('1,9,"4,978300765', "is not a number"),
        ("1,9\x019,4,978300765", "control character"),
        ("Total,46,14,4891503883", "totals"),
        pytest.param("1,9,4," + "7" * (16 << 20), "16 MiB", id="too long"),
    ],
)
def test_a_malformed_row_is_reported_with_its_file_and_line(tmp_path, row, reason):
    text = table(rows=ROWS[:2]) + f"\n{row}\n" + table(header=None, rows=ROWS[2:])
    events, plan = read_events(save(tmp_path, {"log.csv": text}))
    assert events == EVENTS
    [bad] = plan.bad
    assert bad.source == "log.csv:5"
    assert reason in bad.reason


def test_a_malformed_first_row_is_not_taken_for_a_title(tmp_path):
    events, plan = read_events(save(tmp_path, {"log.csv": "17\n" + table(header=None)}))
    assert (events, [bad.source for bad in plan.bad]) == (EVENTS, ["log.csv:1"])


def test_malformed_json_lines_cost_only_themselves(tmp_path):
    lines = json_lines(HEADER, [("u", n, 1, n) for n in range(400)]).splitlines()
    lines[3], lines[200], lines[201] = lines[3][:-5], "[1, 2]", '{"user": "u", "rating": 1}'
    lines[390] = lines[390].replace('"u"', '{"name": "u"}')
    events, plan = read_events(save(tmp_path, {"log.jsonl": "\n".join(lines)}))
    assert [bad.source for bad in plan.bad] == [f"log.jsonl:{n}" for n in (4, 201, 202, 391)]
    assert events == [("u", str(n), 1, n) for n in range(400) if n not in (3, 200, 201, 390)]


def test_ready_made_sequences_keep_their_order(tmp_path):
    records = [
        {"user": "b", "items": [9, "007", 7], "ratings": [5, 4.5, 1]},
        {"user": "c", "items": [1, 2], "ratings": [5]},
        {"user": "d", "items": [], "ratings": []},
        {"user": "e", "items": [1, None], "ratings": [1, 1]},
        {"user": "f", "items": 3, "ratings": [1]},
        {"items": [2, 1], "ratings": [2, 3]},
        {"user": "g", "items": [2], "ratings": [2]},
    ]
    events, plan = read_events(save(tmp_path, {"s.jsonl": "\n".join(map(json.dumps, records))}))
    assert events == [
        ("b", "9", 5, 0),
        ("b", "007", 4.5, 0),
        ("b", "7", 1, 0),
        ("s.jsonl:6", "2", 2, 0),
        ("s.jsonl:6", "1", 3, 0),
    ]
    assert plan.bad == [
        ("s.jsonl:2", "it has 2 items and 1 ratings"),
        ("s.jsonl:3", "it has no items"),
        ("s.jsonl:4", "the item is missing"),
        ("s.jsonl:5", "'items' is not a list"),
    ]
    assert (plan.used, plan.unused) == (2, 1)


def test_parquet_columns_keep_their_meaning(tmp_path):
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    content = parquet(
        user=pa.array(["a", "a", "a"]).dictionary_encode(),
        item=[7.0, None, 1e17],
        rating=pa.array([5, 4, 3], pa.int8()),
        time=pa.array([noon] * 3, pa.timestamp("ns", "Asia/Tokyo")),
    )
    events, plan = read_events(save(tmp_path, {"log.parquet": content}))
    assert events == [("a", "7", 5, 1577880000 * 10**6), ("a", str(10**17), 3, 1577880000 * 10**6)]
    assert plan.bad == [("log.parquet:2", "the item is missing")]


def test_parquet_may_hold_sequences(tmp_path):
    save(tmp_path, {"log.parquet": parquet(user_id=[5], item_id=[[3, 1]], rating=[[1.0, 2.0]])})
    assert read_events(tmp_path)[0] == [("5", "3", 1, 0), ("5", "1", 2, 0)]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        (None, "timestamp,_,item,user,rating"),
        (("wann", "x", "was", "wer", "Note"), "timestamp,_,item,user,rating"),
        (("user", "x", "rating", "item", "time"), "timestamp,_,item,user,rating"),
        (("wann", "user", "item", "wer", "stars"), {"user": "WER", "timestamp": "wann"}),
    ],
)
def test_columns_overrides_the_guess(tmp_path, header, columns):
    write(tmp_path, [(t, "x", i, u, r) for u, i, r, t in ROWS], header=header)
    events, plan = read_events(tmp_path, columns=columns)
    assert (events, plan.bad, plan.warnings) == (EVENTS, [], [])


def test_the_report_says_how_a_file_with_no_header_was_read(tmp_path):
    plan = make_plan(save(tmp_path, {"log.csv": table(header=None)}))
    assert "read as user, item, rating, timestamp" in plan.remarks[1]


def test_a_part_that_is_named_like_a_side_table_is_not_lost(tmp_path):
    parts = {"books.csv": ROWS[:2], "movies.csv": ROWS[2:]}
    save(tmp_path, {name: table(header=None, rows=rows) for name, rows in parts.items()})
    assert read_events(tmp_path, **stop(tmp_path)[-1])[0] == EVENTS


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": table(header=("wer", "was", "note", "wann"))}, "'wer', 'was'.*`columns`"),
        ({"a.csv": "1,2,978300760\n1,3,978300761\n"}, "third column is not a rating.*`columns`"),
        ({"a.txt": "1 2 5 2020-01-01 10:00\n"}, "dates from their times"),
        ({"a.csv": "user,item,item\n1,2,3\n"}, "a.csv: two columns are named 'item'"),
        ({"a.csv": CLEAN, "b.csv": "user,item\n1,2\n"}, r"a.csv \(.*b.csv \(.*`files`"),
        ({"a.csv": CLEAN, "a_small.csv": table(rows=ROWS[:2])}, "a_small.csv are also.*`files`"),
        ({"a.csv": table(rows=[])}, "no rows of data in a.csv"),
        ({"a.csv": ""}, "a.csv: it is empty"),
        ({"a.json": json.dumps({"a": {"user": 1}}, indent=1)}, "neither JSON Lines"),
        ({"a.csv": "user,item,rating\n1,2,good\n"}, 'a.csv:2: the rating "good".*`columns`'),
        ({"a.csv": CLEAN, "b.csv.gz": gzip.compress(CLEAN.encode())[:-12]}, "b.csv.gz"),
        ({"a.csv": CLEAN, "b.parquet": parquet(user=[1], item=[2])[:-9]}, "b.parquet"),
        ({"a.csv": CLEAN, "b.parquet": b"<html>Not found</html>"}, "b.parquet"),
    ],
)
def test_doubt_and_damage_are_errors_with_a_remedy(tmp_path, files, message):
    with pytest.raises(IngestError, match=f"(?s){message}"):
        make_plan(save(tmp_path, files))


def test_files_picks_the_log_whatever_its_name(tmp_path):
    save(tmp_path, FOLDERS["ml-100k"])
    assert make_plan(tmp_path, files="*.base", split_by="none").stats["events"] == 3
    assert make_plan(tmp_path, files="ml-100k/u*[ae]", dedupe="none").stats["events"] == 8


def test_prose_and_id_lists_are_not_part_of_a_log_of_pairs(tmp_path):
    files = {
        "Video.txt": "1 5\n1 6\n",
        "README.txt": "Video games\nSee below\n",
        "items.txt": "5 Doom\n6 Myst\n",
        "notes.txt": "To do\nUnzip it\nGet the rest\nAdd up the rows\nDrop all of the bots\n",
    }
    plan = make_plan(save(tmp_path, files))
    assert (plan.stats["events"], plan.ignored) == (2, 3)


def test_another_table_is_ignored_and_named(tmp_path):
    events, plan = read_events(save(tmp_path, {"a.csv": CLEAN, "prices.csv": "sku,eur\n1,2\n"}))
    assert (events, plan.ignored) == (EVENTS, 1)
    assert "prices.csv" in plan.remarks[1]


@settings(max_examples=25)
@given(
    content=st.sampled_from([CLEAN, AMAZON, SAVED["reviews"], '{"items": [1, 2]}\n' * 3]),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3)), max_size=4
    ),
)
def test_any_damage_ends_in_a_plan_or_a_clear_error(content, edits):
    data = bytearray(content.encode())
    for place, length, replacement in edits:
        start = int(place * len(data))
        data[start : start + length] = replacement
    with tempfile.TemporaryDirectory() as folder:
        try:
            plan = make_plan(save(Path(folder), {"log.txt": bytes(data)}), split_by="none")
        except IngestError as error:
            assert "log.txt" in str(error)
        else:
            assert plan.used + plan.unused + len(plan.bad) <= len(data.splitlines())

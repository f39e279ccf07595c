"""Files that could pass for something else give the right events, or an error."""

import datetime
import json
import math

import pyarrow as pa
import pytest

from tests.formats.test_tables import as_workbook
from tests.rating_sequences.logs import HEADER, advice, make_plan, parquet, read_events, save, write
from tfds_ingest import IngestError

EVENTS = [(str(n % 3), str(10 + n), 4.0, 978300000 + n) for n in range(12)]


def test_two_stray_quotes_swallow_no_rows(tmp_path):
    reviews = {2: '"Best ever', 8: 'fits my 15"', 10: '"two\nlines"'}
    rows = [(*event, reviews.get(n, "fine")) for n, event in enumerate(EVENTS)]
    events, plan = read_events(write(tmp_path, rows, "a.tsv", (*HEADER, "review"), "\t"))
    assert (sorted(events), plan.bad) == (sorted(EVENTS), [])


@pytest.mark.parametrize("prefix", ["auth0|", "ns::"])
def test_a_delimiter_inside_ids_is_not_taken_for_the_file_s(tmp_path, prefix):
    rows = [(prefix + user, *rest) for user, *rest in EVENTS]
    assert sorted(read_events(write(tmp_path, rows, header=None))[0]) == sorted(rows)


def test_a_title_with_numbers_does_not_hide_the_header(tmp_path):
    rows = [("item", "user", "rating", "timestamp"), *((i, u, r, t) for u, i, r, t in EVENTS)]
    assert sorted(read_events(write(tmp_path, rows, header=("Export", 2024, 12)))[0]) == sorted(
        EVENTS
    )


def test_an_order_of_columns_does_not_pull_in_another_table(tmp_path):
    write(tmp_path, EVENTS, header=None)
    write(tmp_path, [(1, "Emma", 1815, 474)] * 3, "books.csv", ("id", "title", "year", "pages"))
    with pytest.raises(IngestError, match=r"books\.csv.*log\.csv.*`files`"):
        make_plan(tmp_path, columns="user,item,rating,timestamp")


def test_an_id_that_a_spreadsheet_rounded_is_bad(tmp_path):
    _, plan = read_events(write(tmp_path, [*EVENTS, ("1", "9.78044E+12", 4, 978300099)]))
    assert [(bad.source, "rounded" in bad.reason) for bad in plan.bad] == [("log.csv:14", True)]


def test_pairs_in_a_sequence_are_not_ids(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"items": [1, 2]}\n' * 3 + '{"items": [[1, 5], [2, 4]]}\n')
    assert [bad.source for bad in make_plan(tmp_path).bad] == ["a.jsonl:4"]


def test_dates_that_may_start_with_the_year_are_asked_about(tmp_path):
    days = ["23-12-28", "23-12-30", "24-01-02", "24-01-05"]
    write(tmp_path, [("u", n, 4, day) for n, day in enumerate(days)])
    with pytest.raises(IngestError, match="year_first"):
        make_plan(tmp_path)
    events, _ = read_events(tmp_path, date_order="year_first")
    assert ([item for _, item, _, _ in events], events[2][3]) == (list("0123"), 1704153600 * 10**6)


@pytest.mark.parametrize("time", ["20240101T100000Z", "Mon, 01 Jan 2024 10:00:00 GMT"])
def test_basic_iso_times_and_weekdays_are_read(tmp_path, time):
    events, _ = read_events(write(tmp_path, [("u", n, 4, time) for n in range(2)], delimiter="\t"))
    assert events[0][3] == 1704103200 * 10**6


def test_a_date_cut_is_refused_for_times_that_are_not_unix_ones(tmp_path):
    write(tmp_path, [("u", day, 4, 20240100 + day) for day in range(1, 30)])
    with pytest.raises(IngestError, match="20240101 to 20240129"):
        make_plan(tmp_path, split_by="time", validation_from="2024-01-20", test_from="2024-01-25")


@pytest.mark.parametrize(
    ("times", "stored", "unit"),
    [
        ([1700000001500, 1700000002], [1700000001500, 1700000002000], "unchanged"),
        ([1700000001 * 10**9, 1700000002], [1700000001 * 10**9, 1700000002 * 10**9], "unchanged"),
        ([1700000001500, 1700000002.5], [1700000001500000, 1700000002500000], "microseconds"),
        ([1700000001500.5, 1700000002000], [1700000001500500, 1700000002000000], "microseconds"),
        ([1700000001 * 10**9, 1700000002.5], [1700000001000000, 1700000002500000], "microseconds"),
        ([45300.25, 45301], [45300250000, 45301000000], "millionths"),
    ],
)
def test_numbers_are_brought_to_one_unit_that_is_named_truly(tmp_path, times, stored, unit):
    events, plan = read_events(write(tmp_path, [("u", n, 4, t) for n, t in enumerate(times)]))
    assert ([event[3] for event in events], plan.stats["timestamp_unit"]) == (stored, unit)


@pytest.mark.parametrize(
    ("items", "ids"),
    [(["1", "1.00", "2.0"], "1 1 2"), (["a", "1.0", "1"], "a 1 1"), (["1.0", "1.1"], "1.0 1.1")],
)
def test_a_point_that_pandas_added_makes_no_new_id(tmp_path, items, ids):
    events, _ = read_events(write(tmp_path, [("u", i, 4, n) for n, i in enumerate(items)]))
    assert [event[1] for event in events] == ids.split()


def test_a_rating_that_first_comes_late_in_json_is_read(tmp_path):
    rows = [{"user": 1, "item": n} for n in range(1100)] + [{"user": 1, "item": 0, "Rating": 4}]
    events, plan = read_events(save(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, rows))}))
    assert (math.isnan(events[0][2]), events[-1][2], plan.bad) == (True, 4, [])


def test_an_event_with_no_rating_is_kept(tmp_path):
    write(tmp_path, [("u", n, rating, n) for n, rating in enumerate(["", 4, "NA", 5])])
    events, plan = read_events(tmp_path)
    assert (str([event[2] for event in events]), plan.bad) == ("[nan, 4.0, nan, 5.0]", [])
    assert [event[1] for event in read_events(tmp_path, min_rating=0)[0]] == ["1", "3"]


def test_only_exact_repeats_of_a_timed_row_are_dropped(tmp_path):
    rows = ["0,u,a,4,1,x", "1,u,b,4,1,x", "2,u,a,4,1,x", "3,u,a,4,1,y", "4,u,a,5,1,x", "5,u,a,4,2"]
    save(tmp_path, {"log.csv": "\n".join([",user,item,rating,ts,tag", *rows])})
    events, plan = read_events(tmp_path)
    assert ("".join(event[1] for event in events), plan.bad) == ("abaaa", [])
    assert (plan.stats["dropped_repeats"], plan.unused) == (1, 1)
    assert len(read_events(tmp_path, **advice(plan.remarks)[0])[0]) == 6
    assert len(read_events(tmp_path, columns={"timestamp": ""})[0]) == 6


@pytest.mark.parametrize("key", [lambda row: row[0], lambda row: -row[3], lambda row: row[1] % 2])
def test_ties_in_a_file_that_starts_with_the_newest_are_read_from_its_end(tmp_path, key):
    rows = [(f"u{n % 2}", n, 4, 50 * (n % 2) + n // 4) for n in range(12)]
    write(tmp_path, sorted(rows, key=lambda row: (key(row), -row[1])), "1.csv")
    write(tmp_path, [("v", *row[1:]) for row in rows[::2]], "2.csv")
    items = [int(event[1]) for event in read_events(tmp_path)[0]]
    assert items == [*range(0, 12, 2), *range(1, 12, 2), *range(0, 12, 2)]


def test_sessions_of_one_day_each_follow_the_order_of_all_the_rows(tmp_path):
    rows = [(day, item, 4, day) for day in range(5) for item in "ab"]
    for own in (rows, rows[::-1]):
        assert "".join(event[1] for event in read_events(write(tmp_path, own))[0]) == "ab" * 5


def test_sheets_are_parts_of_the_log_whatever_the_order_of_their_columns(tmp_path):
    sheets = {
        "2023": [HEADER, *EVENTS[:6]],
        "2024": [row[::-1] for row in [HEADER, *EVENTS[6:]]],
        "About": [("Made", "today"), ("By", "hand")],
    }
    events, plan = read_events(save(tmp_path, {"log.xlsx": as_workbook(**sheets)}))
    assert (sorted(events), "log.xlsx#About" in plan.remarks[1]) == (sorted(EVENTS), True)


def test_a_year_may_follow_the_clock(tmp_path):
    times = {"b": "Fri Jan 01 20:00:00 +0000 2010", "a": "Fri Jan 01 12:00:00 -0700 2010"}
    events, _ = read_events(write(tmp_path, [("u", item, 4, time) for item, time in times.items()]))
    assert [event[1::2] for event in events] == [("a", 1262372400000000), ("b", 1262376000000000)]


def test_parquet_keeps_a_time_far_in_the_future(tmp_path):
    times = [datetime.datetime(9999, 12, 31), datetime.datetime(1970, 1, 2)]
    content = parquet({"use_deprecated_int96_timestamps": True}, user=[1, 1], item=[1, 2], ts=times)
    events, _ = read_events(save(tmp_path, {"log.parquet": content}))
    assert [event[3] for event in events] == [86400 * 10**6, 253402214400 * 10**6]


@pytest.mark.parametrize(
    "times",
    [
        pa.array([1_000_900, 1_000_100], pa.timestamp("ns", "+05:30")),
        ["1970-01-01T00:00:00.001000900Z", "1970-01-01T00:00:00.001000100Z"],
    ],
)
def test_times_under_a_microsecond_apart_keep_their_order(tmp_path, times):
    events, _ = read_events(
        save(tmp_path, {"a.parquet": parquet(user=[1, 1], item=[1, 2], ts=times)})
    )
    assert [event[1::2] for event in events] == [("2", 1000), ("1", 1000)]


def test_halves_of_surrogate_pairs_do_not_become_one_item(tmp_path):
    lines = [
        f'{{"user": 1, "item": "b{end}"}}\n' for end in ("", r"\ud83d\ude00", r"\ud83d", r"\ud83e")
    ]
    events, plan = read_events(save(tmp_path, {"log.jsonl": "".join(lines)}))
    assert [event[1] for event in events] == ["b", "b\U0001f600"]
    assert [bad.source for bad in plan.bad] == ["log.jsonl:3", "log.jsonl:4"]


def test_ids_compare_in_one_unicode_form(tmp_path):
    rows = [("Zoë", "cafe\u0301", 1, 1), ("Zoe\u0308", "café", 1, 2), ("Zoë", "the\u0301", 1, 3)]
    events, _ = read_events(write(tmp_path, rows))
    assert [event[:2] for event in events] == [
        ("Zoë", "café"),
        ("Zoë", "café"),
        ("Zoë", "the\u0301"),
    ]


def test_a_date_that_is_cut_in_its_day_is_a_bad_row(tmp_path):
    rows = [("u", day, 5, f"2020-01-{day}") for day in (11, 12, 1)]
    plan = make_plan(write(tmp_path, rows), max_bad_fraction=0.5, split_by="none")
    assert plan.bad == [("log.csv:4", 'the timestamp "2020-01-1" looks cut short')]
    rows = [("u", day, 5, f"2020-11-{day}") for day in (11, 12, 1)]  # Perhaps no day is padded.
    assert not make_plan(write(tmp_path, rows)).bad


@pytest.mark.parametrize("empty", ["part-0.csv", "part-2.csv"])
def test_a_part_with_only_its_header_is_no_other_table(tmp_path, empty):
    write(write(tmp_path, EVENTS, "part-1.csv"), [], empty)
    assert sorted(read_events(tmp_path, columns=",".join(HEADER))[0]) == sorted(EVENTS)


@pytest.mark.parametrize(
    "form", ["00:11:22:AA:BB:0{}", "123-45-678{}", "t1:234{}", "12:34{}", f"{{}}.{0:018}e+00"]
)
def test_ids_that_only_resemble_times_or_fractions_need_no_header(tmp_path, form):
    pairs = [(form.format(1), form.format(n)) for n in range(2, 5)]
    assert [event[:2] for event in read_events(write(tmp_path, pairs, header=None))[0]] == pairs

"""`where`, `fields`, sessions, and times in several columns."""

import math

import pytest

from tests.rating_sequences.logs import (
    advice,
    examples_of,
    make_plan,
    parquet,
    read_events,
    save,
    stop,
    write,
)
from tfds_ingest import IngestError

HEADER = ("user", "item", "event", "price", "list price", "zip", "paid")
ROWS = [
    ("u", "a", "view", 9, 10, "007", "True"),
    ("u", "b", "cart", 10.5, 9, "7", "false"),
    ("u", "c", "view", "", 3, "N1", "false"),
    ("u", "d", "view", 0, 0, "", "TRUE"),
    ("u", "e", "", 100, 20, "007", "false"),
]


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("event = 'view' AND price >= 0", "ad"),
        ("price > 9.5", "be"),
        ('price > "list price"', "be"),
        ("zip = '007'", "ae"),
        ("COALESCE(zip, '007') = '007' AND user = 'u'", "ade"),
        ("zip IS NOT NULL", "abce"),
        ("event IN ('cart', 'select') OR price IS NULL", "bc"),
        ("paid = true", "ad"),
        ("Price / 2 BETWEEN 4.5 AND 6", "ab"),
        ("item LIKE 'a%' OR item = 'e'", "ae"),
    ],
)
def test_where_keeps_the_rows_that_meet_it(tmp_path, where, items):
    events, plan = read_events(write(tmp_path, ROWS, header=HEADER), where=where, fields="event")
    assert "".join(event[1] for event in events) == items
    assert (plan.used, plan.unused, plan.bad) == (len(items), 5 - len(items), [])


def test_a_cell_that_where_cannot_compare_is_a_bad_row(tmp_path):
    plan = make_plan(write(tmp_path, ROWS, header=HEADER), where="zip > 5.5", fields="event")
    assert plan.bad == [("log.csv:4", '`where` needs a number, and finds "N1"')]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("item IN (SELECT item FROM read_csv('other.csv'))", "only the row"),
        ("EXISTS (FROM other)", "only the row"),
        ("price > AVG(price)", "of one row"),
        ("price + 1", "true or false"),
        ("price > 1 garbage", "cannot be"),
        ("event = view", "log.csv: `where` names the column 'view'"),
        ("event = 'none'", "no rows of data that meet `where`"),
    ],
)
def test_where_reads_the_row_and_nothing_else(tmp_path, where, message):
    with pytest.raises(IngestError, match=message):
        make_plan(write(tmp_path, ROWS, header=HEADER), where=where)


def test_fields_are_stored_beside_the_items(tmp_path):
    write(tmp_path, ROWS, header=HEADER)
    plan = make_plan(tmp_path, split_by="none", fields="event:class,price:float,list price:int")
    [e] = examples_of(plan)["train"]
    assert plan.features["label_event"].names == ["(none)", "cart", "view"]
    assert (e["event"], e["label_event"]) == ([2, 1, 2, 2], 0)
    assert (e["list_price"], e["label_list_price"]) == ([10, 9, 3, 0], 20)
    assert math.isnan(e["price"].pop(2))
    assert (e["price"], e["label_price"]) == ([9, 10.5, 0], 100)
    assert [bad.source for bad in make_plan(tmp_path, fields="price:int,event").bad] == [
        "log.csv:3",
        "log.csv:4",
    ]


@pytest.mark.parametrize("price", ["1,250.25", "1.250,25", "1 250,25"])
def test_a_field_may_have_a_thousands_mark(tmp_path, price):
    write(tmp_path, [("u", n, price) for n in "ab"], header=("user", "item", "p"), delimiter=";")
    assert examples_of(make_plan(tmp_path, fields="p:float"))["train"][0]["label_p"] == 1250.25


@pytest.mark.parametrize("ticks", [1, 1000])
def test_a_long_pause_starts_a_session(tmp_path, ticks):
    pauses = [0, 60, 121, 130, 140, 900]
    write(tmp_path, [("u", n, 5, (1700000000 + t) * ticks) for n, t in enumerate(pauses)])
    plan = make_plan(tmp_path, session_gap=60, split_by="none")
    found = [
        (e["user_id"], e["session"], e["items"], e["label"]) for e in examples_of(plan)["train"]
    ]
    assert found == [("u", 0, [1], 2), ("u", 1, [3, 4], 5)]
    assert make_plan(tmp_path, session_gap=60, min_user_events=3).stats["events"] == 3


@pytest.mark.parametrize("day", ["2024-01-0{}", "2024010{}"])
def test_a_date_and_a_clock_are_joined_and_later_columns_break_ties(tmp_path, day):
    big = 2**60
    rows = [
        ("d", 2, "00:10", 0),
        ("c", 1, "9:30", big + 1),
        ("b", 1, "9:30", big),
        ("a", 1, "9:30", 0.5),
    ]
    write(
        tmp_path,
        [("u", item, day.format(d), clock, n) for item, d, clock, n in rows],
        header=("user", "item", "d", "c", "n"),
    )
    for columns in ({"timestamp": "d,c,n"}, "user,item,timestamp,timestamp,timestamp"):
        events, _ = read_events(tmp_path, columns=columns)
        assert [event[1] for event in events] == list("abcd")
        assert events[0][3] == 1704101400 * 10**6


def test_cut_targets_are_counted_and_window_keeps_them(tmp_path):
    write(tmp_path, [("u", n, 5, n) for n in range(12)])
    plan = make_plan(tmp_path, max_length=3, split_by="leave_one_out")
    assert (plan.stats["cut_targets"], plan.used, plan.unused) == (6, 6, 6)
    plan = make_plan(tmp_path, split_by="leave_one_out", **advice(plan.remarks)[0])
    assert (plan.stats["cut_targets"], plan.used, plan.warnings) == (0, 12, [])
    assert [e["item_len"] for e in examples_of(plan)["test"]] == [11]


def test_the_share_of_cold_labels_is_reported(tmp_path):
    users = {"u": "abcd", "v": "cbab"}
    save(
        tmp_path, {"log.parquet": parquet(user=list(users), items=list(map(list, users.values())))}
    )
    plan = make_plan(tmp_path, drop_cold_items=True)
    assert plan.stats["cold_label_share"] == {"validation": 0, "test": 0.5}
    assert plan.examples == {"train": 2, "validation": 2, "test": 1}


def test_histories_that_grow_with_their_square_are_warned_of(tmp_path):
    write(tmp_path, [("u", n % 9, 5, n) for n in range(10_000)])
    [warning] = make_plan(tmp_path, split_by="time").warnings
    assert f"{20 * (7999 + sum(range(8000, 10_000))) / 1e6:.0f} MB" in warning
    assert not make_plan(tmp_path, split_by="time", **advice(warning)[0]).warnings


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("ts <= '2020-01-05'", "ab"),
        ("ts > '2020-01-05T04:00:00Z' AND item <> 'ts > ''2020-01-05'''", "cd"),
        ("\"ts\" BETWEEN DATE '2020-01-05' AND '2020-01-05 9:00' AND ts IS NOT NULL", "bc"),
        ("ts NOT BETWEEN '2020-01-02' AND '2020-02' OR item = 'b'", "abd"),
        ("ts <> '2020-01-05'", "acd"),
        ("ts = '2020-01-05 09:00:00' OR ts IN ('2020-01-05', '2020-02-02T00:00')", "bcd"),
        ("ts NOT IN ('2020-01-05') AND item != '2020-01'", "acd"),
    ],
)
def test_where_compares_dates_as_times(tmp_path, where, items):
    stamps = ["2020-01-01T23:00:00Z", "2020-01-05 00:00:00.000", "2020-01-05 9:00", "2020-02-02"]
    write(tmp_path, zip("uuuu", "abcd", stamps, strict=True), header=("user", "item", "ts"))
    events, plan = read_events(tmp_path, where=where)
    assert ("".join(event[1] for event in events), plan.bad) == (items, [])


@pytest.mark.parametrize("time", ["1700000000", "12/31/2023"])
def test_where_does_not_compare_a_date_with_other_times_as_text(tmp_path, time):
    write(tmp_path, [("u", n, 5, time) for n in "ab"])
    with pytest.raises(IngestError, match=f'needs an ISO date, and finds "{time}"'):
        make_plan(tmp_path, where="timestamp < '2021-01-01'")


def test_a_blank_class_in_parquet_is_a_missing_one(tmp_path):
    save(tmp_path, {"log.parquet": parquet(user=[1] * 3, item=[1, 2, 3], kind=["a", " ", ""])})
    [e] = examples_of(make_plan(tmp_path, split_by="none", fields="kind"))["train"]
    assert (e["kind"], e["label_kind"]) == ([1, 0], 0)


def test_the_advice_for_a_date_beside_a_time_of_day_works(tmp_path):
    header = ("user", "item", "Date", "Time")
    write(tmp_path, [("u", "b", "2020-01-02", 900), ("u", "a", "2020-01-01", 1000)], header=header)
    for options in stop(tmp_path, "'Time'")[:2]:
        assert [event[1] for event in read_events(tmp_path, **options)[0]] == ["a", "b"]


def test_unused_rows_are_counted_by_reason(tmp_path):
    rows = [("a", item, 5, item) for item in range(4)]
    rows += [("a", 9, 1, 9), ("a", 0, 5, 10), ("a", 1, 5, 11), ("b", 1, 5, 1), ("c", 1, 5, 1)]
    plan = make_plan(write(tmp_path, rows), where="user <> 'c'", min_rating=2, dedupe="first")
    assert list(plan.why_unused.values()) == [1, 1, 2, 1]
    reasons = zip(["where", "min_rating", "dedupe", "too short"], plan.why_unused, strict=True)
    assert all(word in reason for word, reason in reasons)

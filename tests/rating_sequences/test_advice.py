"""A log that is in doubt stops, and the option that is printed gives the events that were meant."""

import pyarrow as pa
import pytest

from tests.formats.test_tables import as_workbook
from tests.rating_sequences.logs import examples_of, make_plan, parquet, read_events, save, stop
from tfds_ingest import IngestError

TIME = 1509549656


def log(header, row, count=3):
    """`row` makes the cells of each of one user's events."""
    rows = [*([header.split(",")] if header else []), *map(row, range(count))]
    return "".join(",".join(map(str, cells)) + "\n" for cells in rows)


def items(folder, **options):
    return " ".join(event[1] for event in read_events(folder, **options)[0])


def timed(*items, user="u"):
    return log("user,item,ts", lambda n: (user, items[n], TIME + ord(items[n])), len(items))


def sheet(*items):
    return [line.split(",") for line in timed(*items).splitlines()]


# The files, the evidence, and the items that each printed option gives, in the order printed.
DOUBTS = {
    "an item where ratings go": (
        log("", lambda n: (1, TIME - n, 100 + n)),
        "may be no rating",
        ["102 101 100", f"{TIME} {TIME - 1} {TIME - 2}"],
    ),
    "a category where ratings go": (
        log("", lambda n: (1, 100 + n, 1077084, TIME - n)),
        "may be no rating",
        ["102 101 100"] * 2,
    ),
    "a date where ratings go": (
        log("", lambda n: (1, 100 + n, 20171103 - n)),
        "not a rating",
        ["102 101 100"],
    ),
    "a line number beside the product": (
        log("user,item_id,product_id", lambda n: ("u", n % 2, "abc"[n])),
        r"'item_id' \(0, 1\), 'product_id' \(a, b, c\)",
        ["a b c", "0 1 0"],
    ),
    "a duration beside the date": (
        log("user,item,time,date", lambda n: ("u", n, 60 + n, f"2020-01-0{3 - n}")),
        r"'time' \(60",
        ["2 1 0", "2 1 0", "0 1 2"],
    ),
    "milliseconds beside the date": (
        log("user,item,date,time_ms", lambda n: ("u", n, f"2020-01-0{3 - n} 10:00", 1000 * n)),
        "'time_ms'",
        ["2 1 0", "0 1 2"],
    ),
    "a duration beside a time with no usual name": (
        log("user,item,time,seen", lambda n: ("u", n, 60 + n, TIME - n)),
        "'seen'",
        ["2 1 0", "0 1 2"],
    ),
    "a sheet that goes on with no header": (
        {"log.xlsx": as_workbook(Sheet1=[["user", "item"], [1, 1], [1, 2]], Sheet2=[[1, 3]])},
        "Sheet2 .* no header",
        ["1 2", "1 2 3"],
    ),
    "types that first come late": (
        {
            "log.jsonl": '{"user": 1, "item": 1, "ts": 1}\n' * 1000
            + '{"user": 1, "item": 2, "ts": 2, "event": "view"}\n'
            + '{"user": 1, "item": 3, "ts": 3, "event": "view"}\n'
            + '{"user": 1, "item": 3, "ts": 4, "event": "buy"}\n'
        },
        "view 2, buy 1",
        ["2 3", "1 2 3 3"],
    ),
    "two times that disagree": (
        log("user,item,timestamp,created_at", lambda n: ("u", n, TIME + n, TIME - n)),
        "'created_at'",
        ["2 1 0", "0 1 2"],
    ),
    "a clock beside the date": (
        log("user,item,date,hour", lambda n: ("u", n, "2020-01-01", f"1{3 - n}:00")),
        r"'hour' \(13:00",
        ["2 1 0", "0 1 2"],
    ),
    "a time with no usual name": (
        log("user,item,seen", lambda n: ("u", n, TIME - n)),
        "could be the timestamp: 'seen'",
        ["2 1 0", "0 1 2"],
    ),
    "a date in words": (
        log("user,item,seen", lambda n: ("u", n, f"{9 - n} Mar 2020")),
        "'seen'",
        ["2 1 0", "0 1 2"],
    ),
    "a year and a month": (
        log("user,item,month,year", lambda n: ("u", n, (2, 1, 12)[n], (2020, 2020, 2019)[n])),
        "'month'",
        ["2 1 0", "0 1 2"],
    ),
    "a position": (
        log("user,item,step", lambda n: ("u", n, 3 - n)),
        "'step'",
        ["2 1 0", "0 1 2"],
    ),
    "a flag for a click": (
        log("user,item,type,is_click", lambda n: ("u", n, "product", int(n < 2)), 5),
        "'is_click' holds several types of event: 0 3, 1 2",
        ["0 1", "0 1 2 3 4"],
    ),
    "types under any name": (
        log("user,item,what", lambda n: ("u", n, ("View", "View", "Purchase")[n])),
        "View 2, Purchase 1",
        ["0 1", "0 1 2"],
    ),
    "types as folders": (
        {"event=view/a.csv": timed("a", "b"), "event=buy/a.csv": timed("c")},
        "view 2, buy 1",
        ["a b", "a b c"],
    ),
    "clicks and buys": (
        {"buys.csv": timed("c", "d"), "clicks.csv": timed("a", "b", "e")},
        "different logs",
        ["a b e", "c d", "a b c d e"],
    ),
    "clicks and buys as sheets": (
        {"shop.xlsx": as_workbook(clicks=sheet("a", "b"), buys=sheet("c", "d"))},
        "shop.xlsx#clicks, shop.xlsx#buys",
        ["a b", "c d", "a b c d"],
    ),
    "a part with other names": (
        {"log [1].csv": timed("a", "b"), "log [2].csv": "wer,was,wann\nu,c,9\n"},
        r"log \[2\].csv is a part of the log",
        ["a b"],
    ),
    "a sample": (
        {"1.csv": timed("a", "b", "c"), "2.csv": timed("a")},
        "2.csv are also in another",
        ["a b c", "a b c"],
    ),
    "a mark for no item": (
        log("user,item", lambda n: ("u", ("a", "null", "b")[n])),
        "1 events have the item 'null'",
        ["a b", "a null b"],
    ),
    "a time that was cut short": (
        log("user,item,ts", lambda n: ("u", n, (TIME, TIME + 1, TIME // 10)[n])),
        "log.csv:4",
        ["0 1", "2 0 1"],
    ),
    "zero for no time, among two units": (
        log("user,item,ts", lambda n: ("u", n, (TIME * 1000, TIME + 1, 0)[n])),
        "0 at log.csv:4",
        ["0 1", "2 1 0"],
    ),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_each_printed_option_gives_its_reading(tmp_path, doubt):
    files, evidence, readings = DOUBTS[doubt]
    save(tmp_path, files if isinstance(files, dict) else {"log.csv": files})
    assert [items(tmp_path, **options) for options in stop(tmp_path, evidence)] == readings


NO_DOUBTS = {
    "ten-digit ids with stars": log("", lambda n: (1, n, 4, TIME + n)),
    "a session of a user": log("user_id,session_id,item", lambda n: ("u", n // 2, n)),
    "a name beside an id": log("user_id,user,item", lambda n: (1, "AB"[n % 2], n)),
    "the same time twice": log(
        "user,item,ts,datetime", lambda n: (1, n, TIME + n, f"2017-11-01 15:0{n}")
    ),
    "a day beside the time": log("user,item,ts,date", lambda n: (1, n, TIME + n, "11/01/2017")),
    "a date and a clock": log(
        "user,item,Date,Time", lambda n: (1, 2 - n, "2020-01-01", f"{11 - n}:00")
    ),
    "two ids for one thing": log("user_id,customer_id,item", lambda n: (1, "c1", n)),
    "parts of a date": log(
        "user,item,date_hour,date_day,date_month,date_year", lambda n: (1, 2 - n, 9 - n, 1, 1, 2020)
    ),
    "dates with an hour alone": log("user,item,time", lambda n: (1, 2 - n, f"2014-12-06 0{9 - n}")),
    "a map and bytes": parquet(
        user=[1] * 3,
        item=[0, 1, 2],
        ts=[0, 1, 2],
        more=pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
        data=[b"\xff"] * 3,
    ),
    "a title that ends in a colon": "Ratings:\n" + log("", lambda n: (1, n, 4)),
    "one type of event": log("user,item,event", lambda n: (1, n, "view")),
    "a price and a title": log("user,item,price,title", lambda n: (1, n, 9.99, "At last")),
    "a struct named like a type": parquet(user=[1] * 3, item=[0, 1, 2], event=[{"a": 1}] * 3),
}


@pytest.mark.parametrize("kind", NO_DOUBTS)
def test_an_ordinary_log_asks_nothing(tmp_path, kind):
    assert items(save(tmp_path, {"log.csv": NO_DOUBTS[kind]})) == "0 1 2"


@pytest.mark.parametrize(
    "names",
    [
        ("2019-Oct.csv", "2019-Nov.csv"),
        ("ratings.csv", "ratings (1).csv"),
        ("logJan2020.csv", "logFeb2020.csv"),
        ("day=1/part-00000-5f3e9bca-dead-c000.csv", "day=2/part-00001-abcdef12-07aa-c000.csv"),
    ],
)
def test_the_parts_of_one_log_ask_nothing(tmp_path, names):
    save(tmp_path, dict(zip(names, [timed("a", "b"), timed("c", "d")], strict=True)))
    assert items(tmp_path) == "a b c d"


def test_a_rating_with_no_usual_name_is_asked_about(tmp_path):
    save(tmp_path, {"log.csv": log("user,item,my_rate", lambda n: ("u", n, 4.5))})
    readings = [read_events(tmp_path, **options)[0] for options in stop(tmp_path, "'my_rate'")]
    assert [events[0][2] for events in readings] == [4.5, 0]


def test_one_message_lists_all_doubts(tmp_path):
    rows = ["u,a,view,3", "u,b,view,2", "NULL,c,view,1", "u,b,buy,4"]
    files = {"log.csv": "\n".join(["user,item,event,step", *rows]), "items.csv": "id,x\nz,1\n"}
    with pytest.raises(IngestError, match=r"(?s)^4 things.*'step'.*'event'.*'NULL'.*items\.csv"):
        make_plan(save(tmp_path, files), item_table="items.csv")


@pytest.mark.parametrize("blank", ["", "NA"])
def test_advice_to_drop_rows_keeps_the_condition_that_was_given(tmp_path, blank):
    rows = ["u,a,view", "u,b,buy", "u,c,view", *[f"{blank},x,view"] * 4]
    save(tmp_path, {"log.csv": "\n".join(["user,item,event", *rows])})
    options = stop(tmp_path, where="event = 'view' OR item = 'z'")[0]
    assert items(tmp_path, **options) == "a c"


def test_naming_a_column_does_not_make_its_missing_marks_a_user(tmp_path):
    save(tmp_path, {"log.csv": log("session_id,user_id,item", lambda n: (7, "NA", n))})
    options = stop(tmp_path, "'NA'", columns={"user": "user_id"})[0]
    assert {event[0] for event in read_events(tmp_path, **options)[0]} == {"7"}


def test_a_gap_that_is_not_in_the_log_s_unit_is_refused(tmp_path):
    save(
        tmp_path, {"log.csv": log("user,item,ts", lambda n: (1, n, (45300.5, 45300.51, 45302)[n]))}
    )
    stop(tmp_path, "own unit", session_gap=1800)
    assert items(tmp_path, session_gap=0.02) == "0 1"


def lines(lengths):
    return "".join(
        " ".join(map(str, [user, *range(10, 10 + n)])) + "\n" for user, n in enumerate(lengths)
    )


@pytest.mark.parametrize("given", [{}, {"split_by": "files", "files": "*"}])
def test_splits_that_repeat_each_other_are_not_added_up(tmp_path, given):
    lengths = {"train.txt": (4, 5, 6), "valid.txt": (5, 6, 7), "test.txt": (6, 7, 8)}
    save(tmp_path, {name: lines(own) for name, own in lengths.items()})
    [options] = stop(tmp_path, "in their own histories", **given)
    test = examples_of(make_plan(tmp_path, **given | options))["test"]
    assert [example["item_len"] for example in test] == [5, 6, 7]


def test_a_test_file_with_one_item_a_user_is_read_as_lines_too(tmp_path):
    save(tmp_path, {"train.txt": lines((4, 5, 6)), "test.txt": "0 1\n1 2\n2 3\n"})
    test = examples_of(make_plan(tmp_path, **stop(tmp_path)[0]))["test"]
    assert [example["item_len"] for example in test] == [4, 5, 6]

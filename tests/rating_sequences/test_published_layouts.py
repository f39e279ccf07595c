"""Logs in the shapes that their publishers use are read rightly, or get advice that works."""

import datetime
import json

import pytest

from tests.formats.test_tables import as_workbook
from tests.rating_sequences.logs import examples_of, make_plan, parquet, read_events, save, stop
from tfds_ingest.formats.tables import delimited


def histories(folder, **options):
    events, plan = read_events(folder, **options)
    assert plan.bad == []
    users = {}
    for user, item, _, _ in events:
        users.setdefault(user, []).append(item)
    return users


def test_a_line_for_each_user(tmp_path):
    save(tmp_path, {"Beauty.txt": "1 9 8 7 6 5\n2 9 10\n3 4 5 6\n"})
    assert histories(tmp_path) == {"1": list("98765"), "2": ["9", "10"], "3": list("456")}


def test_lines_of_one_length_need_the_option(tmp_path):
    save(tmp_path, {"a.txt": "1 9 8 7\n2 6 5 4\n"})
    [options] = stop(tmp_path, "two events")
    assert histories(tmp_path, **options) == {"1": list("987"), "2": list("654")}


@pytest.mark.parametrize("name", ["train.jsonl", "train.parquet"])
def test_rows_that_hold_a_list_of_events(tmp_path, name):
    steps = [(7, 3, "clicks"), (8, 1, "carts"), (9, 2, "clicks")]
    events = [{"aid": aid, "ts": 1659304800000 + ts, "type": kind} for aid, ts, kind in steps]
    as_json = json.dumps({"session": 0, "events": events})
    save(tmp_path, {name: as_json if "json" in name else parquet(session=[0], events=[events])})
    assert histories(tmp_path) == {"0": ["8", "9", "7"]}
    assert histories(tmp_path, where="type = 'clicks'") == {"0": ["9", "7"]}
    plan = make_plan(tmp_path, split_by="none")
    assert {"type", "label_type"} <= plan.features.keys()
    [example] = examples_of(plan)["train"]
    assert (example["type"], example["label_type"]) == ([1, 2], 2)


NO_HEADER = {
    "amazon 2018": (
        "B00005N7P0,A1B2C3D4E5F6G,5.0,1005177600\n0123456789,A1B2C3D4E5F6G,4.0,1005177500\n",
        {"A1B2C3D4E5F6G": ["0123456789", "B00005N7P0"]},
    ),
    "gowalla": (
        "0\t2010-10-19T23:55:27Z\t30.23\t-97.79\t22847\n0\t2010-10-18T22:17:43Z\t30.26\t-97.74\t420\n",
        {"0": ["420", "22847"]},
    ),
    "taobao": (
        "1,2268318,2520377,pv,1511544070\n1,2333346,2520771,pv,1511544000\n",
        {"1": ["2333346", "2268318"]},
    ),
}


@pytest.mark.parametrize("source", NO_HEADER)
def test_columns_that_do_not_look_like_their_roles_stop_the_build(tmp_path, source):
    content, expected = NO_HEADER[source]
    [options] = stop(save(tmp_path, {"log.csv": content}))
    assert histories(tmp_path, **options) == expected


def test_a_column_with_no_header_can_be_named_for_where(tmp_path):
    save(tmp_path, {"log.csv": "1,7,pv,3\n1,8,buy,2\n1,9,pv,1\n"})
    advised = stop(tmp_path, "pv 2, buy 1", columns="user,item,_,timestamp")[0]
    for options in (
        {"columns": "user,item,_,timestamp"} | advised,
        {"columns": "user,item,act,timestamp", "where": "act = 'pv'"},
    ):
        assert histories(tmp_path, **options) == {"1": ["9", "7"]}


def test_diginetica_is_ordered_by_its_date_and_then_its_time_frame(tmp_path):
    rows = ["1;NA;7;900;2016-05-09", "1;NA;8;5;2016-05-10", "1;NA;9;80;2016-05-09"]
    rows += ["2;4;7;1;2016-05-09", "2;4;8;2;2016-05-09"]
    header = "session_id;user_id;item_id;timeframe;eventdate"
    save(tmp_path, {"views.csv": "\n".join([header, *rows])})
    timed, _, _, by_session, by_user, _ = stop(tmp_path, "3 events have the user 'NA'")
    assert histories(tmp_path, **timed, **by_user) == {"4": ["7", "8"]}
    assert histories(tmp_path, **by_session) == {"1": ["9", "7", "8"], "2": ["7", "8"]}
    assert make_plan(tmp_path, **by_session).stats["tied_users"] == 0
    assert stop(tmp_path, columns={"user": "session_id"})[0] == by_session


@pytest.mark.parametrize("columns", [None, {"timestamp": "day,month,year"}])
@pytest.mark.parametrize("december", ["12", "Dec"])
def test_year_month_and_day_make_a_date(tmp_path, columns, december):
    rows = ["userID artistID tagID day month year", "2 7 1 1 1 2010", f"2 8 1 31 {december} 2009"]
    events, _ = read_events(save(tmp_path, {"tagged.dat": "\n".join(rows)}), columns=columns)
    assert [event[1::2] for event in events] == [("8", 1262217600e6), ("7", 1262304000e6)]


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize("names", [["combined_data_1.txt"] * 2, ["mv_01.txt", "mv_02.txt"]])
def test_netflix_s_items_come_from_the_headings(tmp_path, monkeypatch, names, block_bytes):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    files = {"movie_titles.csv": b"1,2003,L\xe9on\n", "probe.txt": "1:\n14\n"}
    movies = ["1:\n14,3,2005-09-06\n8,5,2005-05-13\n", "2:\n8,1,2005-06-01\n14,4,2005-01-01\n"]
    for name, movie in zip(names, movies, strict=True):
        files[name] = files.get(name, "") + movie
    events, plan = read_events(save(tmp_path, files))
    assert [event[:3] for event in events] == [
        ("8", "1", 5),
        ("8", "2", 1),
        ("14", "2", 4),
        ("14", "1", 3),
    ]
    assert (plan.used, plan.unused, plan.bad) == (4, 0, [])


def test_the_finest_time_is_taken_and_several_logs_are_named(tmp_path):
    header = "user_id,video_id,date,hourmin,time_ms\n"
    logs = {
        "log_random_4_22.csv": "1,7,20220422,1900,1650625200500\n",
        "log_standard_4_22.csv": "1,8,20220422,1900,1650625200100\n",
    }
    save(tmp_path, {name: header + rows for name, rows in logs.items()})
    assert histories(tmp_path, **stop(tmp_path, "different logs")[-1]) == {"1": ["8", "7"]}


def test_clicks_and_buys_are_not_merged(tmp_path):
    clicks = "1,2014-04-07T10:51:09.277Z,214536502,0\n1,2014-04-07T10:50:09.868Z,214536500,0\n"
    buys = "1,2014-04-07T11:44:58.314Z,214537888,12462,1\n"
    save(tmp_path, {"y-clicks.dat": clicks, "y-buys.dat": buys, "y-test.dat": clicks})
    options = stop(tmp_path, "`files`")[1]
    stop(tmp_path, "`files`", **options)
    assert histories(tmp_path, files="*clicks.dat", **options) == {"1": ["214536500", "214536502"]}


@pytest.mark.parametrize(
    "content",
    [
        "t_dat,customer_id,article_id\n2018-09-21,u,8\n2018-09-20,u,7\n",
        "userId,venueId,utcTimestamp\nu,8,Tue Apr 03 18:00:09 +0000 2012\n"
        "u,7,Tue Apr 03 19:00:09 +0200 2012\n",
    ],
)
def test_more_names_are_recognised(tmp_path, content):
    assert histories(save(tmp_path, {"log.csv": content})) == {"u": ["7", "8"]}


def test_a_workbook_with_blank_customers(tmp_path):
    day = datetime.datetime(2010, 12, 1, 8, 26)
    rows = [("85123A", day.replace(day=2), 17850), (71053, day, 17850), *[(1, day, None)] * 4]
    save(
        tmp_path,
        {"Online Retail.xlsx": as_workbook(a=[("StockCode", "InvoiceDate", "CustomerID"), *rows])},
    )
    [options] = stop(tmp_path, "the user is missing")
    assert histories(tmp_path, **options) == {"17850": ["71053", "85123A"]}
    assert make_plan(tmp_path, split_by="none", **options).unused == 4


def test_partition_folders_are_columns_and_sort_as_numbers(tmp_path):
    parts = {f"day={day}/part-0.parquet": parquet(user=[1], item=[day]) for day in (10, 2, 1)}
    save(tmp_path, parts | {"_SUCCESS": "", "_temporary/0/part-0.parquet": b"PAR1"})
    by_day, untimed = stop(tmp_path, "could be the timestamp: 'day'")
    assert histories(tmp_path, **untimed) == {"1": ["1", "2", "10"]}
    assert histories(tmp_path, where="day > 1", **untimed) == {"1": ["2", "10"]}
    assert [e[3] for e in read_events(tmp_path, **by_day)[0]] == [1, 2, 10]


@pytest.mark.parametrize("files", [None, "*.parquet"])
@pytest.mark.parametrize(
    ("kind", "mark"),
    [("Delta", "t/_delta_log/00000.json"), ("Iceberg", "t/metadata/v1.metadata.json")],
)
def test_a_table_with_a_log_of_its_own_is_refused(tmp_path, kind, mark, files):
    save(tmp_path, {"t/data/a.parquet": parquet(user=[1, 1], item=[1, 2]), mark: "{}"})
    stop(tmp_path, f"{kind} table", files=files)

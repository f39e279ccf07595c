import datetime

import pytest

from tests.rating_sequences.logs import examples_of, make_plan, read_events, write
from tfds_ingest.errors import IngestError


def micros(*parts):
    moment = datetime.datetime(*parts) - datetime.datetime(1970, 1, 1)
    return moment // datetime.timedelta(microseconds=1)


def with_times(folder, times):
    return write(folder, [(1, n, 5, time) for n, time in enumerate(times)], delimiter=";")


def stored_times(folder, times, **options):
    """The times as stored, in the order of the file."""
    events, plan = read_events(with_times(folder, times), **options)
    assert [event[3] for event in events] == sorted(event[3] for event in events)
    return [event[3] for event in sorted(events, key=lambda e: e[1])], plan


@pytest.mark.parametrize(
    "times",
    [
        [978300762, 978300760, 978300761],
        [1588687728923, 1588687728922],
        [1588687728923000001, 1588687728923000000, 10**18],
    ],
)
@pytest.mark.parametrize("suffix", ["", ".0"])
def test_whole_times_are_stored_exactly(tmp_path, times, suffix):
    stored, plan = stored_times(tmp_path, [f"{time}{suffix}" for time in times])
    assert (stored, plan.stats["timestamp_unit"]) == (times, "unchanged")


def test_one_fraction_turns_all_times_into_microseconds(tmp_path):
    stored, plan = stored_times(tmp_path, ["978300761", "978300760.000001", "978300760,5"])
    assert stored == [978300761_000000, 978300760_000001, 978300760_500000]
    assert plan.stats["timestamp_unit"] == "microseconds"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("2024-03-04", (2024, 3, 4)),
        ("2024/3/4 5:06", (2024, 3, 4, 5, 6)),
        ("2024-03-04T05:06:07.25Z", (2024, 3, 4, 5, 6, 7, 250000)),
        ("2024-03-04 05:06:07 UTC", (2024, 3, 4, 5, 6, 7)),
        ("2024-03-04T01:00:00+05:30", (2024, 3, 3, 19, 30)),
        ("2024-03-04 23:00:00 -0100", (2024, 3, 5)),
        ("4 Mar 2024", (2024, 3, 4)),
        ("04-Mar-24", (2024, 3, 4)),
        ("March 4, 2024, 12:30 AM", (2024, 3, 4, 0, 30)),
        ("3/14/2024 1:02:03 pm", (2024, 3, 14, 13, 2, 3)),
        ("14.03.24", (2024, 3, 14)),
    ],
)
def test_dates_become_unix_microseconds(tmp_path, text, parts):
    stored, plan = stored_times(tmp_path, [text, "1969-12-31"])
    assert stored == [micros(*parts), micros(1969, 12, 31)]
    assert plan.stats["timestamp_unit"] == "microseconds"


@pytest.mark.parametrize(("telling", "month", "day"), [("25/12/2024", 2, 1), ("12/25/2024", 1, 2)])
def test_any_row_of_any_file_decides_day_and_month(tmp_path, telling, month, day):
    write(tmp_path, [(1, 9, 5, telling)], "log2.csv")
    stored, _ = stored_times(tmp_path, ["01/02/2024"])
    assert stored == [micros(2024, month, day), micros(2024, 12, 25)]


@pytest.mark.parametrize("times", [["01/02/2024", "03/04/2024"], ["13/01/2024", "01/13/2024"]])
def test_undecided_dates_name_the_column_and_the_option(tmp_path, times):
    with pytest.raises(IngestError, match=r"column 'timestamp' of log.csv:2.*`date_order`"):
        make_plan(with_times(tmp_path, times))


def test_date_order_decides_and_a_date_that_does_not_fit_is_bad(tmp_path):
    times = ["01/02/2024", "03/04/2024", "13/01/2024", "02/30/2024"]
    stored, plan = stored_times(tmp_path, times, date_order="month_first")
    assert stored == [micros(2024, 1, 2), micros(2024, 3, 4)]
    assert [bad.source for bad in plan.bad] == ["log.csv:4", "log.csv:5"]


def test_ties_keep_file_order_and_are_counted(tmp_path):
    write(tmp_path, [*((1, item, 5, 100) for item in (9, 3, 7, 1)), (2, 1, 5, 1), (2, 3, 5, 2)])
    events, plan = read_events(tmp_path)
    assert [item for user, item, _, _ in events if user == "1"] == ["9", "3", "7", "1"]
    assert plan.stats["tie_share"] == 0.5


def test_losing_a_rare_item_drops_a_user_only_when_iterating(tmp_path):
    rows = [(user, item, 5, item) for user in "ab" for item in range(5)]
    write(tmp_path, rows + [("c", item, 5, item) for item in (0, 1, 2, 3, 99)])
    options = {"min_user_events": 5, "min_item_events": 2}
    assert make_plan(tmp_path, filter="once", **options).stats["users"] == 3
    assert make_plan(tmp_path, filter="iterative", **options).stats["users"] == 2


def test_a_filter_that_leaves_nothing_gives_the_counts_after_each_step(tmp_path):
    write(tmp_path, [(1, 1, 3.6, 1), (1, 1, 5, 2), (1, 2, 3.5, 3)])
    with pytest.raises(IngestError) as error:
        make_plan(tmp_path, min_rating=3.6, dedupe="last", min_user_events=2)
    assert str(error.value).splitlines()[1:5] == [
        "  after read: 1 users, 2 items, 3 events",
        "  after min_rating: 1 users, 1 items, 2 events",
        "  after dedupe: 1 users, 1 items, 1 events",
        "  after min_events: 0 users, 0 items, 0 events",
    ]


DAYS = [micros(2020, 1, day) // 10**6 for day in range(1, 6)]


@pytest.mark.parametrize(
    "times", [DAYS, [day * 1000 for day in DAYS], [f"2020-01-0{day}" for day in range(1, 6)]]
)
def test_a_cut_may_be_a_date_whatever_the_unit(tmp_path, times):
    cuts = {"validation_from": "2020-01-03", "test_from": "2020-01-04T00:00:01"}
    splits = examples_of(make_plan(with_times(tmp_path, times), split_by="time", **cuts))
    labels = {split: [example["label"] for example in splits[split]] for split in splits}
    assert labels == {"train": [2], "validation": [3, 4], "test": [5]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "user,user"}, "`columns`"),
        ({"columns": {"person": "x"}}, "`columns`"),
        ({"split_by": "time", "test_from": "soon"}, "`test_from` accepts"),
        ({"test_from": 0.5}, "has no times"),
        ({"test_from": 0.5, "split_by": "none"}, "applies only with"),
        ({"item_table_id": "id"}, "applies only with"),
        ({"split_by": "time"}, "needs timestamps"),
        ({"min_rating": 4}, "needs ratings"),
        ({"reindex": False}, "one is '007'"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(tmp_path, options, message):
    write(tmp_path, [(1, "007"), (1, 7)], header=("user", "item"))
    with pytest.raises(IngestError, match=message):
        make_plan(tmp_path, **options)

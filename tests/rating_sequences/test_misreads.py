"""Files that could pass for something else give the right events, an error or a warning."""

import pytest

from tests.rating_sequences.logs import HEADER, make_plan, read_events, write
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


@pytest.mark.parametrize(
    ("header", "last_time", "warning"),
    [
        (("user", "item", "rate", "time"), 978300099, "'rate'"),
        (HEADER, 978300099000, "milliseconds"),
    ],
)
def test_a_missed_rating_or_mixed_units_are_warned_of(tmp_path, header, last_time, warning):
    (found,) = make_plan(
        write(tmp_path, [*EVENTS, ("1", "5", 4, last_time)], header=header)
    ).warnings
    assert warning in found


def test_a_date_cut_is_refused_for_times_that_are_not_unix_ones(tmp_path):
    write(tmp_path, [("u", day, 4, 20240100 + day) for day in range(1, 30)])
    with pytest.raises(IngestError, match="20240101 to 20240129"):
        make_plan(tmp_path, split_by="time", validation_from="2024-01-20", test_from="2024-01-25")

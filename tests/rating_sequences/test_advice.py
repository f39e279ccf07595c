"""Where a log is in doubt, the option that is printed gives the events that were meant."""

import pytest

from tests.rating_sequences.logs import (
    advice,
    examples_of,
    make_plan,
    parquet,
    read_events,
    save,
    write,
)
from tfds_ingest import IngestError

TIME = 1509549656


def items(folder, **options):
    return [event[1] for event in read_events(folder, **options)[0]]


def refusal(folder, **options):
    with pytest.raises(IngestError) as error:
        make_plan(folder, **options)
    return advice(error.value)


@pytest.mark.parametrize(
    "row", [lambda n: (1, TIME - n, 100 + n), lambda n: (1, 100 + n, 1077084, TIME - n)]
)
def test_a_third_column_that_may_be_no_rating_is_warned_of(tmp_path, row):
    write(tmp_path, map(row, range(3)), header=None)
    [options] = advice(make_plan(tmp_path).warnings[0])
    events, _ = read_events(tmp_path, **options)
    assert [event[1:3] for event in events] == [("102", 0), ("101", 0), ("100", 0)]


def test_ten_digit_ids_with_stars_raise_no_doubt(tmp_path):
    write(tmp_path, [(1, 1558746218 + n, 4) for n in range(3)], header=None)
    assert advice(make_plan(tmp_path).warnings[0]) == []


def test_a_date_without_dashes_is_no_rating(tmp_path):
    write(tmp_path, [(1, 100 + n, 20171103 - n) for n in range(3)], header=None)
    [options] = refusal(tmp_path)
    assert items(tmp_path, **options) == ["102", "101", "100"]


def test_a_duration_in_milliseconds_does_not_displace_the_date(tmp_path):
    rows = [("u", n, f"2020-01-0{3 - n} 10:00", 1000 * n) for n in range(3)]
    assert items(write(tmp_path, rows, header=("user", "item", "date", "time_ms"))) == list("210")


def test_each_column_of_event_types_is_counted_and_a_flag_keeps_its_yes(tmp_path):
    rows = [("u", n, TIME + n, "product", int(n < 2)) for n in range(5)]
    write(tmp_path, rows, header=("user", "item", "ts", "type", "is_click"))
    [warning] = make_plan(tmp_path).warnings
    assert items(tmp_path, **advice(warning)[0]) == ["0", "1"]


def test_a_struct_named_like_an_event_type_is_passed_over(tmp_path):
    save(tmp_path, {"log.parquet": parquet(user=[1, 1], item=[1, 2], event=[{"a": 1}, {"a": 2}])})
    assert items(tmp_path) == ["1", "2"]


@pytest.mark.parametrize("blank", [("", "x", 4), ("NA", "x", 4), ("u", "x", "")])
def test_advice_to_drop_rows_keeps_the_condition_that_was_given(tmp_path, blank):
    rows = [("u", "a", 4, "view"), ("u", "b", 4, "buy"), ("u", "c", 4, "view")]
    write(tmp_path, rows + [(*blank, "view")] * 4, header=("user", "item", "rating", "event"))
    [options] = refusal(tmp_path, where="event = 'view' OR item = 'z'")
    assert items(tmp_path, **options) == ["a", "c"]


def test_a_chosen_column_of_missing_marks_gives_way_to_its_rival(tmp_path):
    write(tmp_path, [(7, "NA", n) for n in "abc"], header=("session_id", "user_id", "item"))
    warning = make_plan(tmp_path, columns={"user": "user_id"}).warnings[-1]
    assert {event[0] for event in read_events(tmp_path, **advice(warning)[1])[0]} == {"7"}


def lines(lengths):
    return "".join(
        " ".join(map(str, [user, *range(10, 10 + n)])) + "\n" for user, n in enumerate(lengths)
    )


def test_splits_that_repeat_each_other_are_not_added_up(tmp_path):
    lengths = {"train.txt": (4, 5, 6), "valid.txt": (5, 6, 7), "test.txt": (6, 7, 8)}
    save(tmp_path, {name: lines(own) for name, own in lengths.items()})
    [options] = refusal(tmp_path, split_by="files")
    assert [e["item_len"] for e in examples_of(make_plan(tmp_path, **options))["test"]] == [5, 6, 7]
    warnings = make_plan(tmp_path, split_by="files", files="*").warnings
    assert "in their own histories" in warnings[-1]


def test_a_test_file_with_one_item_a_user_is_read_as_lines_too(tmp_path):
    save(tmp_path, {"train.txt": lines((4, 5, 6)), "test.txt": "0 1\n1 2\n2 3\n"})
    [options] = refusal(tmp_path, split_by="files")
    test = examples_of(make_plan(tmp_path, split_by="files", **options))["test"]
    assert [e["item_len"] for e in test] == [4, 5, 6]

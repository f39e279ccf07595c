"""Item numbers across updates, and the table of item attributes."""

import io
import json
import zipfile

import polars as pl
import pytest

from tests import helpers
from tests.rating_sequences.logs import examples_of, make_plan, save, stop, write
from tfds_ingest import IngestError, RatingSequences


def log(folder, items):
    return write(folder, [("u", i, i, 0) for i in items], header=("user", "item", "shelf", "ts"))


def ids(plan):
    return json.loads(plan.attachments["item_ids.json"])


def test_an_update_keeps_the_numbers_of_items_and_classes(tmp_path):
    options = {"split_by": "none", "fields": "shelf"}
    old = make_plan(log(tmp_path, ["b", "d", "café"]), **options)
    new = make_plan(log(tmp_path, ["e", "d", "a", "cafe\u0301"]), previous=old, **options)
    assert ids(new) == ["", "b", "café", "d", "a", "e"]
    [e] = examples_of(new)["train"]
    assert (e["items"], e["label"]) == (e["shelf"], e["label_shelf"]) == ([5, 3, 4], 2)
    assert (new.stats["new_items"], new.stats["vanished_items"]) == (2, 1)
    assert "2 new items" in new.remarks[-1]


def test_damaged_old_numbers_are_not_trusted_in_silence(tmp_path):
    old = make_plan(log(tmp_path, "bc"))
    old.attachments = {"item_ids.json": b""}
    stop(tmp_path, "item_ids.json .* is damaged.* delete it", previous=old)


def test_users_count_from_zero_and_an_update_keeps_their_numbers(tmp_path):
    def plan(users, previous=None):
        rows = [(user, item) for user in users for item in "ab"] + [("alone", "a")]
        made = make_plan(
            write(tmp_path, rows, header=("user", "item")), previous, min_user_events=2
        )
        numbers = {e["user_id"]: e["user"] for e in examples_of(made)["train"]}
        return made, numbers, json.loads(made.attachments["user_ids.json"])

    old, numbers, users = plan(["10", "9"])
    assert (numbers, users) == ({"9": 0, "10": 1}, ["9", "10"])
    assert plan(["1", "10"], old)[1:] == ({"1": 2, "10": 1}, ["9", "10", "1"])


def test_a_build_can_start_from_given_numbers(tmp_path):
    save(tmp_path, {"given.json": '["", "z", "b"]', "wrong.json": '["z"]', "log/log.csv": ""})
    options = {"item_ids_from": tmp_path / "given.json"}
    first = make_plan(log(tmp_path / "log", "bc"), **options)
    assert ids(first) == ["", "z", "b", "c"]
    assert ids(make_plan(log(tmp_path / "log", "ab"), first, **options)) == ["", "z", "b", "c", "a"]
    for name, message in (("wrong.json", "is not one"), ("gone.json", "no such file")):
        with pytest.raises(IngestError, match=message):
            make_plan(tmp_path / "log", item_ids_from=tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("articles.csv", 'title,item_id,year,imdb\n"B, the",10,1995,007\nA,9,,1\nX,5,1,1\n'),
        ("movies.dat", "10::B, the::1995::007\n9::A::::1\n5::X::1::1\n"),
    ],
)
def test_attributes_follow_the_item_numbers(tmp_path, name, content):
    plan = make_plan(log(save(tmp_path, {f"more/{name}": content}), [10, 11, 9]), item_table=name)
    table = pl.read_parquet(io.BytesIO(plan.attachments["item_table.parquet"]))
    if "title" in table.columns:
        table = table.select("item_id", "title", "year", "imdb")
    nothing = (None, None, None)
    assert table.rows() == [
        ("", *nothing),
        ("9", "A", None, "1"),
        ("10", "B, the", 1995, "007"),
        ("11", *nothing),
    ]
    assert ("no row for 1 items, such as '11'" in plan.remarks[-1], plan.ignored) == (True, 0)


def test_attributes_may_lie_beside_a_source_that_is_one_file(tmp_path):
    log(save(tmp_path, {"movies.csv": "id,name\na,x\nb,y\n"}), "ab")
    plan = make_plan(tmp_path / "log.csv", item_table="movies.csv")
    assert pl.read_parquet(plan.attachments["item_table.parquet"])["name"].to_list() == [
        None,
        *"xy",
    ]


def attributes(folder, **options):
    return pl.read_parquet(make_plan(folder, **options).attachments["item_table.parquet"])


@pytest.mark.parametrize(
    ("content", "evidence"),
    [
        ("id,item,title\n1,9,A\n2,3,B\n3,8,C\n", "'item' holds 1 of the log's 3.*'id' holds 3"),
        ("row,title,sku_code\n7,A,1\n8,B,2\n9,C,3\n", "holds none.*'sku_code' holds 3"),
        ("item,title\n1,A\n2,B\n3,C\n3,D\n", "differ for 1 items, such as '3'"),
    ],
)
def test_a_doubt_about_the_ids_of_attributes_is_settled_by_its_option(tmp_path, content, evidence):
    log(save(tmp_path, {"books.csv": content}), "123")
    [options] = stop(tmp_path, evidence, item_table="books.csv")
    table = attributes(tmp_path, item_table="books.csv", **options)
    assert table["title"].to_list() == [None, *"ABC"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("mapping", "rows"),
    [
        ({"2": [7], "1": [8, 9]}, [([8, 9],), ([7],)]),
        ({"1": "A", "2": "B"}, [("A",), ("B",)]),
        ({"1": {"a": 5}, "2": {"b": "x"}}, [(5, None), (None, "x")]),
    ],
)
def test_attributes_may_be_one_json_mapping(tmp_path, mapping, rows, indent):
    log(save(tmp_path, {"more.json": json.dumps(mapping, indent=indent)}), "12")
    assert attributes(tmp_path, item_table="more.json").drop("item").rows()[1:] == rows


def test_attributes_in_another_encoding_stop_until_it_is_named(tmp_path):
    log(save(tmp_path, {"movies.dat": "1::Misérables\n2.0::B\n2.0::B\n".encode("latin-1")}), "12")
    stop(tmp_path, "movies.dat is not utf-8.*`encoding`", item_table="movies.dat")
    table = attributes(tmp_path, item_table="movies.dat", encoding="windows-1252")
    assert table.rows()[1:] == [("1", "Misérables"), ("2", "B")]


def test_a_table_of_other_things_is_refused(tmp_path):
    save(tmp_path, {"movies.csv": "id,name\n1,x\n"})
    with pytest.raises(IngestError, match=r"movies\.csv: its column 'id' holds none"):
        make_plan(log(tmp_path, "ab"), item_table="movies.csv")


def test_files_about_items_do_not_keep_a_zipped_log_closed(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", "user,item\nu,a\nu,b\n")
    save(tmp_path, {"articles.csv": "item,size\na,1\nb,2\n", "item_ids.json": '["", "b"]'})
    options = {"item_table": "articles.csv", "item_ids_from": str(tmp_path / "item_ids.json")}
    assert ids(helpers.plan(RatingSequences, tmp_path, **options)) == ["", "b", "a"]


def test_the_log_may_be_its_own_item_table(tmp_path):
    plan = make_plan(log(tmp_path, ["b", "a"]), item_table="log.csv")
    table = pl.read_parquet(io.BytesIO(plan.attachments["item_table.parquet"]))
    assert table["shelf"].to_list() == [None, "a", "b"]

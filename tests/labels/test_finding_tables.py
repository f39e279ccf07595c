"""Which tables annotate a source, which column names the media, and which file a cell means."""

import bz2
import gzip
import io
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.labels.sources import images, labels, meta, placed, remarked, videos
from tfds_ingest import IngestError

ROWS = [{"clip": "007", "label": "cat", "n": 1}, {"clip": "7", "label": "dog", "n": 2}]
CSV = "clip,label,n\n007,cat,1\n7,dog,2\n"
PAIR = "v/a.mp4 v/b.mp4"
CAT_DOG = {"v/a.mp4": "cat", "v/b.mp4": "dog"}


def parquet(rows):
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
    return buffer.getvalue()


FORMATS = {
    "t.csv": CSV,
    "t.txt": CSV.replace(",", "\t"),
    "spaced.txt": CSV.replace(",", " "),
    "t.csv.gz": gzip.compress(CSV.encode()),
    "t.tsv.bz2": bz2.compress(CSV.replace(",", "\t").encode()),
    "t.json": ROWS,
    "t.jsonl": "\n".join(map(json.dumps, ROWS)),
    "t.parquet": parquet(ROWS),
}


@pytest.mark.parametrize("name", FORMATS)
def test_any_format_names_media_by_stems_as_text(tmp_path, name):
    plan = videos(tmp_path, "x/y/007.mp4 x/y/7.webm", {f"notes/{name}": FORMATS[name]})
    assert labels(plan) == {"x/y/007.mp4": "cat", "x/y/7.webm": "dog"}
    assert meta(plan) == {"x/y/007.mp4": {"n": 1}, "x/y/7.webm": {"n": 2}}
    assert (plan.warnings, plan.bad, plan.ignored) == ([], [], 0)


@pytest.mark.parametrize("folder", ["", "train/"])
def test_hugging_face_s_metadata(tmp_path, folder):
    tables = {"metadata.csv": "file_name,label,text\ntrain/a.mp4,cat,hi\ntest/a.mp4,dog,ho\n"}
    if folder:
        tables = {
            "train/metadata.csv": "file_name,label,text\na.mp4,cat,hi\n",
            "test/metadata.jsonl": '{"file_name": "a.mp4", "label": "dog", "text": "ho"}\n',
        }
    plan = videos(tmp_path, "train/a.mp4 test/a.mp4", tables)
    assert placed(plan) == {"train/a.mp4": ("train", "cat"), "test/a.mp4": ("test", "dog")}
    assert meta(plan) == {"train/a.mp4": {"text": "hi"}, "test/a.mp4": {"text": "ho"}}
    assert plan.warnings == []


@pytest.mark.parametrize(
    "table", ["id,label\nv0,cat\nv1,dog\n", "video_name,tag\nv0.mp4,cat\nv1.mp4,dog\n"]
)
def test_kaggle_has_an_unlabelled_test_whatever_its_sample_submission_says(tmp_path, table):
    tables = {"train.csv": table, "sample_submission.csv": "id,label\nv4,cat\n"}
    plan = videos(tmp_path, "train/v0.mp4 train/v1.mp4 test/v4.mp4", tables)
    assert placed(plan) == {
        "train/v0.mp4": ("train", "cat"),
        "train/v1.mp4": ("train", "dog"),
        "test/v4.mp4": ("test", None),
    }
    assert remarked(plan, "sample_submission.csv", "gives no labels")
    assert placed(videos(tmp_path, annotations="*.csv")) == placed(plan)


def test_a_train_table_never_takes_a_namesake_from_the_test_folder(tmp_path):
    media = "train_images/1.jpg train_images/2.jpg " + " ".join(
        f"test_images/{n}.jpg" for n in "123"
    )
    plan = images(tmp_path, media, {"train.csv": "image_id,label\n1,1\n2,0\n3,1\n"})
    assert placed(plan) == {
        "train_images/1.jpg": ("train", "1"),
        "train_images/2.jpg": ("train", "0"),
        **{f"test_images/{n}.jpg": ("test", None) for n in "123"},
    }
    assert plan.bad == [("3", "no such file (listed at train.csv:4)")]


def test_webvid_has_no_label_though_it_has_folders(tmp_path):
    table = (
        "videoid,contentUrl,duration,page_dir,name\n"
        '11,https://example.invalid/stock-11.mp4,PT5S,001_050,"A cat, asleep"\n'
        "12,https://example.invalid/stock-12.mp4,PT7S,051_100,Rain\n"
    )
    plan = videos(tmp_path, "001_050/11.mp4 051_100/12.mp4", {"results_2M_train.csv": table})
    assert (set(placed(plan).values()), plan.classes) == ({("train", None)}, [])
    assert meta(plan)["001_050/11.mp4"]["name"] == "A cat, asleep"


@pytest.mark.parametrize(
    "table",
    [
        "filename,label\nv/a.mp4,cat\nv/b.mp4,dog\n",
        "filename,label\nv/a.mp4,cat\nb,dog\n",
        "filename,label\n/home/someone/v/A.MP4,cat\nv\\b.avi,dog\n",
        ",video,class\n0,a,cat\n1,b,dog\n",
        "0,1\na.mp4,cat\nb.mp4,dog\n",
        "Clips of March\n\nvideo_name label\na.mp4 cat\nb.mp4 dog\n",
        "Datei;Klasse\na.mp4;cat\nb.mp4;dog\nDatei;Klasse\n",
        "# path,label\nv/a.mp4,cat\nv/b.mp4,dog\n",
        "a.mp4,cat\nb.mp4,dog\n",
        "a cat\nb dog\n",
        "cat,a.mp4\ndog,b.mp4\n",
        "id,file,class_id,class_name\na,a.mp4,3,cat\nb,b.mp4,5,dog\n",
        'file,label,note\na.mp4,cat,"12 inch\nb.mp4,dog,7 inch"\n',
    ],
)
def test_a_header_is_never_a_row_and_a_row_is_never_a_header(tmp_path, table):
    plan = videos(tmp_path, PAIR, {"list.csv": table})
    assert (labels(plan), plan.bad) == (CAT_DOG, [])


def test_stray_quotes_lose_no_rows(tmp_path):
    notes = ["", '"12 inch', *["plain"] * 7, '7 inch"']
    table = "path,label,note\n" + "".join(f"{n}.mp4,{n},{note}\n" for n, note in enumerate(notes))
    plan = videos(tmp_path, [f"{n}.mp4" for n in range(10)], {"train.csv": table})
    assert labels(plan) == {f"{n}.mp4": str(n) for n in range(10)}


def test_labels_and_row_numbers_are_not_taken_for_numbered_files(tmp_path):
    table = ",id,label\n0,2,0\n1,0,1\n2,1,2\n"
    plan = images(tmp_path, "0.jpg 1.jpg 2.jpg", {"t.csv": table, "classes.csv": "0,a\n1,b\n2,c\n"})
    assert labels(plan) == {"2.jpg": "a", "0.jpg": "b", "1.jpg": "c"}
    assert "meta" not in plan.features


def test_a_stem_that_fits_two_files_is_never_guessed(tmp_path):
    plan = videos(tmp_path, f"{PAIR} v/a.webm", {"t.csv": "id,label\na,cat\nb,dog\n"})
    assert labels(plan) == {"v/b.mp4": "dog"}
    assert plan.bad[0].source == "t.csv:2"
    assert "v/a.mp4, v/a.webm" in plan.bad[0].reason


def test_an_absent_whole_path_is_not_replaced_by_a_namesake(tmp_path):
    names = [f"{n}.mp4" for n in range(10)]
    lines = "".join(f"{name} 0\n" for name in [*names, "a.mp4"])
    plan = videos(tmp_path, [*names, "old/a.mp4"], {"train.txt": lines})
    assert (list(labels(plan)), plan.bad[0].source) == (names, "a.mp4")


def test_names_compare_in_one_unicode_form(tmp_path):
    table = "id,label\ncafé,thé\nre\u0301sume\u0301,the\u0301\n"
    plan = videos(tmp_path, ["cafe\u0301.mp4", "résumé.mp4"], {"t.csv": table})
    assert (len(plan.work), plan.classes, plan.bad) == (2, ["thé"], [])


def test_a_few_media_of_a_long_table_are_found(tmp_path):
    table = "key,label\n" + "".join(f"k{n},c{n % 3}\n" for n in range(2500))
    plan = videos(tmp_path, "k2002.mp4", {"t.csv": table})
    assert (labels(plan), len(plan.bad), len(plan.classes)) == ({"k2002.mp4": "c1"}, 2499, 3)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"annotations": "gone.csv"}, r"`gone\.csv`, which fits no file.*t\.csv"),
        ({"columns": "label=kind"}, r"`kind`, but t\.csv has id, label"),
        ({"columns": "caption=text"}, "the role 'caption'"),
        ({"fields": "kind"}, r"`fields` names the column `kind`"),
        ({"fields": "id:date"}, "accepts the kinds"),
        ({"fields": "id:int"}, r"t\.csv:2: `id` is 'a'"),
    ],
)
def test_a_mistyped_option_is_refused_with_what_there_is(tmp_path, option, message):
    with pytest.raises(IngestError, match=message):
        videos(tmp_path, PAIR, {"t.csv": "id,label\na,cat\nb,dog\n"}, **option)


def test_every_table_and_medium_left_out_has_a_reason(tmp_path):
    tables = {
        "train.csv": "id,label\na,cat\nb,dog\n",
        "train_folds.csv": "id,label,fold\na,cat,0\nb,dog,1\n",
        "prices.csv": "item,price\ntea,3\n",
        "config.json": {"lr": 1},
        "cut.csv.gz": gzip.compress(b"a,b\n" * 99)[:-9],
        "v/a.info.json": {"title": "a cat"},
    }
    plan = videos(tmp_path, f"{PAIR} v/c.mp4", tables, unlabeled="drop")
    assert labels(plan) == CAT_DOG
    ignored = sorted(name for names in plan.why_ignored.values() for name in names)
    assert (ignored, plan.ignored) == (sorted(tables.keys() - {"train.csv"}), 5)
    assert all(remarked(plan, "Not used", name) for name in ignored)
    assert (list(plan.why_unused.values()), plan.unused) == ([["v/c.mp4"]], 1)
    assert remarked(plan, "no usable row", "v/c.mp4")
    assert plan.preview[:2] == [
        "Table train.csv (2 rows): path=id, label=label",
        "  v/a.mp4: train, label cat",
    ]


def test_splits_come_from_a_column_a_name_or_a_folder(tmp_path):
    tables = {
        "a_validate.csv": "id,label\na,cat\n",
        "test/rows.csv": "id,label\nb,dog\n",
        "more.csv": "id,label,subset\nc,cat,Training\n",
    }
    plan = videos(tmp_path, f"{PAIR} v/c.mp4", tables)
    assert [placed(plan)[f"v/{n}.mp4"][0] for n in "abc"] == ["validation", "test", "train"]


def test_one_table_labels_lists_of_bare_names(tmp_path):
    tables = {"train.txt": "a\n", "val.txt": "b\n", "labels.csv": "id,label\na,cat\nb,dog\nc,eel\n"}
    plan = images(tmp_path, "i/a.jpg i/b.jpg i/c.jpg", tables)
    assert placed(plan) == {"i/a.jpg": ("train", "cat"), "i/b.jpg": ("validation", "dog")}


def test_a_table_of_captions_joins_the_labelled_ones_that_are_named_with_it(tmp_path):
    tables = {
        "train.csv": "id,label,n\na,cat,1\n",
        "val.csv": "id,label,n\nb,dog,2\n",
        "captions.csv": "id,text\na,hi\nb,ho\n",
    }
    plan = videos(tmp_path, PAIR, tables, annotations="*.csv")
    assert placed(plan) == {"v/a.mp4": ("train", "cat"), "v/b.mp4": ("validation", "dog")}
    assert meta(plan) == {"v/a.mp4": {"n": 1, "text": "hi"}, "v/b.mp4": {"n": 2, "text": "ho"}}


def test_hundreds_of_small_files_and_a_large_other_table_are_not_read(tmp_path):
    tables = {f"boxes/{n}.txt": "0 1" for n in range(501)} | {
        "log.csv": "t,x\n" + "1,2\n" * 2_200_000
    }
    plan = videos(tmp_path, PAIR, tables | {"t.csv": "id,label\na,cat\nb,dog\n"})
    assert (labels(plan), plan.ignored) == (CAT_DOG, 502)
    assert remarked(plan, "one of hundreds") and remarked(plan, "log.csv", "first rows")


WORD = st.text("abc019_-é", min_size=1, max_size=4)


@settings(max_examples=20)
@given(
    st.dictionaries(WORD, st.sampled_from(["cat", "a dog", "é"]), min_size=1, max_size=5),
    st.sampled_from(["{}", "{}.jpg", "i/{}", "d/i/{}.jpg", ".\\d\\i\\{}.jpg"]),
    st.sampled_from(",;\t"),
    st.permutations(["image", "label", "width"]),
)
def test_any_way_to_name_media_in_any_column_gives_the_same_labels(truth, form, delimiter, order):
    rows = [
        {"image": form.format(stem), "label": label, "width": "640"}
        for stem, label in truth.items()
    ]
    lines = [order, *([row[column] for column in order] for row in rows)]
    expected = {f"d/i/{stem}.jpg": label for stem, label in truth.items()}
    with tempfile.TemporaryDirectory() as folder:
        table = "\n".join(map(delimiter.join, lines))
        assert labels(images(Path(folder), list(expected), {"t.csv": table})) == expected

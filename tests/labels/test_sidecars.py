"""KEY.cls, KEY.txt and KEY.json beside KEY.jpg or KEY.mp4, loose or in tar shards."""

import json

import pytest

from tests.labels.sources import images, labels, meta, pack, placed, videos
from tests.labels.test_finding_tables import parquet


def sample(key, suffix, kind):
    own = {
        "cls": {"cls": f"{key % 3}\n", "txt": f"Number {key}\n"},
        "json": {"json": json.dumps({"label": key % 3, "caption": f"Number {key}"})},
    }[kind]
    return {f"{key:06}.{end}": contents for end, contents in {suffix: "x", **own}.items()}


@pytest.mark.parametrize(
    ("plan_of", "suffix", "shard", "kind"),
    [
        (images, "jpg", "shard-00000{}.tar", "cls"),
        (images, "jpg", "pets-0{}.tar", "json"),
        (images, "jpg", "0000{}/", "json"),
        (videos, "mp4", "{}.tar", "json"),
        (videos, "mp4", "0000{}/", "cls"),
    ],
)
def test_sidecars_give_labels_and_captions_and_shards_are_no_classes(
    tmp_path, plan_of, suffix, shard, kind
):
    files = {}
    for number in range(2):
        inside = sample(2 * number, suffix, kind) | sample(2 * number + 1, suffix, kind)
        name = shard.format(number)
        loose = {name + key: contents for key, contents in inside.items()}
        files |= loose if name.endswith("/") else {name: pack(inside)}
    plan = plan_of(tmp_path, "", files)
    found = sorted((w.name[-10:-4], w.label, w.fields["meta"]) for w in plan.work)
    assert found == [(f"{key:06}", key % 3, {"caption": f"Number {key}"}) for key in range(4)]
    assert (plan.classes, plan.ignored) == (["0", "1", "2"], 0)


def test_shards_may_be_named_for_their_splits(tmp_path):
    names = ["pets-train-000.tar", "pets-train-001.tar", "pets-val-000.tar"]
    plan = images(
        tmp_path, "", {name: pack(sample(n, "jpg", "cls")) for n, name in enumerate(names)}
    )
    assert sorted(placed(plan).values()) == [("train", "0"), ("train", "1"), ("validation", "2")]


def test_img2dataset_s_tables_of_failed_downloads_cost_nothing(tmp_path):
    files = {}
    for shard in ("00000", "00001"):
        rows = [{"key": f"{shard}000{n}", "caption": "A cat", "status": "success"} for n in (0, 1)]
        rows[1]["status"] = "failed_to_download"
        own = {"jpg": "x", "txt": "A cat", "json": json.dumps(rows[0] | {"width": 8})}
        files[f"{shard}.tar"] = pack({f"{shard}0000.{end}": data for end, data in own.items()})
        files |= {f"{shard}.parquet": parquet(rows), f"{shard}_stats.json": {"count": 2}}
    plan = images(tmp_path, "", files)
    assert (len(plan.work), plan.classes, plan.bad) == (2, [], [])
    expected = {"key": "000000000", "caption": "A cat", "status": "success", "width": 8}
    assert meta(plan)["00000/000000000.jpg"] == expected


def test_sidecars_add_to_class_folders_and_to_a_table(tmp_path):
    captions = {"cat/a.txt": "Asleep", "dog/b.json": {"tags": ["x"], "box": {"w": 1}}}
    expected = {
        "cat/a.jpg": {"tags": [], "box": "", "caption": "Asleep"},
        "dog/b.jpg": {"tags": ["x"], "box": '{"w": 1}', "caption": ""},
    }
    for tables in (captions, {"train.csv": "id,label\na,cat\nb,dog"}):
        plan = images(tmp_path, list(expected), tables)
        assert (labels(plan), meta(plan)) == ({name: name[:3] for name in expected}, expected)
    assert "meta" not in images(tmp_path, annotations="").features


def test_a_broken_sidecar_makes_its_medium_bad_input(tmp_path):
    plan = images(tmp_path, "a.jpg b.jpg", {"a.json": {"label": "x"}, "b.json": '{"label": '})
    assert (labels(plan), [bad.source for bad in plan.bad]) == ({"a.jpg": "x"}, ["b.jpg"])
    assert "b.json: it is not JSON" in plan.bad[0].reason


def test_boxes_are_no_caption(tmp_path):
    plan = videos(tmp_path, "a.mp4 b.mp4", {"a.txt": "0 0.5 0.5 0.1 0.1\n", "b.txt": ""})
    assert "meta" not in plan.features

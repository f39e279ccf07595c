"""Published datasets, in the shape that they ship in, with made-up rows."""

import shutil

import pytest

from tests.labels.sources import images, labels, meta, pack, placed, spans, videos
from tfds_ingest import IngestError


@pytest.mark.parametrize("prefix", ["labels/", "something-something-v2-"])
def test_something_something_is_classed_by_its_templates(tmp_path, prefix):
    def row(id, label, template):
        return [{"id": id, "label": label, "template": template, "placeholders": ["a pen"]}]

    tables = {
        "train.json": row("7", "holding a pen", "Holding [something]"),
        "validation.json": row("8", "dropping a pen", "Dropping [something], then leaving"),
        "test.json": [{"id": "9"}, {"id": "10"}],
        "test-answers.csv": "9;Holding something\n",
        "labels.json": {
            "Holding something": "0",
            "Unseen": "1",
            "Dropping something, then leaving": "2",
        },
    }
    media = [f"20bn/{n}.webm" for n in (7, 8, 9, 10)]
    plan = videos(tmp_path, media, {prefix + name: table for name, table in tables.items()})
    found = {work.name: (work.split, work.label) for work in plan.work}
    expected = [("train", 0), ("validation", 2), ("test", 0), ("test", -1)]
    assert found == dict(zip(media, expected, strict=True))
    assert meta(plan)["20bn/7.webm"]["caption"] == "holding a pen"
    assert meta(plan)["20bn/7.webm"]["placeholders"] == ["a pen"]
    assert (len(plan.classes), plan.warnings) == (3, [])


def test_charades_has_several_classes_a_video_and_its_spans_as_published(tmp_path):
    actions = "c092 11.90 21.20;c002 3.00 2.00;c092 0.00 1.00"
    tables = {
        "Charades_v1_train.csv": f"id,scene,actions,length\n00654,Hall,{actions},20.5\n",
        "Charades_v1_test.csv": "id,scene,actions,length\nAB12C,Attic,,9\n",
        "Charades_v1_classes.txt": "c002 Taking a hat\nc092 Looking out\n",
    }
    plan = videos(tmp_path, "v/00654.mp4 v/AB12C.mp4", tables)
    assert placed(plan) == {
        "v/00654.mp4": ("train", ["Looking out", "Taking a hat"]),
        "v/AB12C.mp4": ("test", []),
    }
    own = meta(plan)["v/00654.mp4"]
    assert (own["actions"], own["span_class"]) == (actions, [92, 2, 92])
    assert (own["span_start"], own["span_end"]) == ([11.9, 3, 0], [21.2, 2, 1])
    assert (plan.stats["spans_past_end"], plan.stats["spans_ending_before_start"]) == (1, 1)
    assert (len(plan.classes), plan.classes[92]) == (157, "Looking out")


def test_epic_kitchens_has_an_example_for_each_row(tmp_path):
    head = "narration_id,video_id,start_timestamp,stop_timestamp"
    tables = {
        "EPIC_100_train.csv": f"{head},narration,verb_class,noun,noun_class\n"
        "P01_1_0,P01_1,00:01:00.50,00:01:02.00,wash pan,2,pan,1\n"
        "P01_1_1,P01_1,00:01:00.50,00:01:02.00,take tap,0,tap,0\n",
        "EPIC_100_test_timestamps.csv": f"{head}\nP01_2_0,P01_2,00:00:01.00,00:00:02.00\n",
        "EPIC_100_verb_classes.csv": "id,key\n0,take\n1,put\n2,wash\n",
        "EPIC_100_noun_classes.csv": "id,key\n0,tap\n1,pan\n",
        "EPIC_100_video_info.csv": "video_id,duration\nP01_1,99\nP01_2,9\n",
    }
    first, second = "P01/videos/P01_1.MP4", "P01/videos/P01_2.MP4"
    plan = videos(tmp_path, [first, second], tables)
    assert spans(plan) == [
        (second, "test", None, 1, 2),
        (first, "train", "wash", 60.5, 62),
        (first, "train", "take", 60.5, 62),
    ]
    assert len({work.args for work in plan.work}) == 3
    assert [work.fields["meta"] for work in plan.work[:2]] == [
        {"narration_id": "P01_2_0", "narration": "", "noun_class": -1},
        {"narration_id": "P01_1_0", "narration": "wash pan", "noun_class": 1},
    ]
    assert list(plan.why_ignored.values()) == [["EPIC_100_video_info.csv"]]
    options = {"columns": "label=noun_class", "fields": "verb_class:class"}
    nouns = videos(tmp_path, annotations="*_train.csv", **options)
    assert [span[2] for span in spans(nouns)] == ["pan", "tap"]
    assert nouns.features["meta"]["verb_class"].names == ["take", "put", "wash"]


def test_activitynet_has_an_example_for_each_segment(tmp_path):
    parts = [{"segment": [0.5, 4.2], "label": "Surfing"}, {"segment": [6, 9], "label": "Archery"}]
    database = {
        "aaa": {"subset": "training", "annotations": parts},
        "bbb": {"subset": "validation", "annotations": parts[:1]},
        "ccc": {"subset": "testing", "annotations": []},
    }
    media = "v1-3/train_val/v_aaa.mp4 v1-3/train_val/v_bbb.mkv v1-3/test/v_ccc.mp4"
    plan = videos(tmp_path, media, {"activity_net.v1-3.min.json": {"database": database}})
    assert [span[1:] for span in spans(plan)] == [
        ("train", "Surfing", 0.5, 4.2),
        ("train", "Archery", 6, 9),
        ("validation", "Surfing", 0.5, 4.2),
        ("test", None, 0, None),
    ]
    with pytest.raises(IngestError, match=r"activity_net\.v1-3\.min\.json is not shaped"):
        videos(tmp_path, "", {"activity_net.v1-3.min.json": {"database": [1]}})


def test_msr_vtt_uses_whole_videos_with_all_their_captions(tmp_path):
    def document(id, split, *captions):
        video = {"video_id": id, "category": 9, "split": split, "start time": 130, "end time": 140}
        return {"videos": [video], "sentences": [{"video_id": id, "caption": c} for c in captions]}

    tables = {
        "train_val_videodatainfo.json": document("video0", "validate", "a cat", "a pet"),
        "test_videodatainfo.json": document("video1", "test", "rain"),
    }
    plan = videos(tmp_path, "TrainValVideo/video0.mp4 TestVideo/video1.mp4", tables)
    assert sorted(span[1:] for span in spans(plan)) == [
        ("test", "9", 0, None),
        ("validation", "9", 0, None),
    ]
    assert meta(plan)["TrainValVideo/video0.mp4"] == {"captions": ["a cat", "a pet"]}


@pytest.mark.parametrize(
    "line",
    [
        "label,youtube_id,time_start,time_end,split\n{label},{id},1,11,{split}",
        "{label},{id},1,11,{split}",
        "{label}/{id}_000001_000011.mp4",
        "{id}_000001_000011",
    ],
)
def test_kinetics_600_has_all_three_splits(tmp_path, line):
    clips = {"train": ("ice fishing", "-aaaaaaaaa_"), "val": ("yoga", "b" * 11)}
    tables = {
        f"annotations/{split}.txt": line.format(split=split, label=label, id=id)
        for split, (label, id) in clips.items()
    }
    tables["annotations/test.csv"] = f"youtube_id,time_start,time_end,split\n{'c' * 11},1,11,test\n"
    media = [f"{split}/{label}/{id}_000001_000011.mp4" for split, (label, id) in clips.items()]
    media.append(f"test/{'c' * 11}_000001_000011.mp4")
    expected = [("train", "ice fishing"), ("validation", "yoga"), ("test", None)]
    assert placed(videos(tmp_path, media, tables)) == dict(zip(media, expected, strict=True))


KINETICS = "label,youtube_id,time_start,time_end,split\n"
A, B = "a" * 11, "b" * 11


@pytest.mark.parametrize("line", [f"clips/{A}_000001_000011.mp4 7", f"yoga/{A}.mp4 7"])
def test_a_list_of_one_s_own_does_not_displace_a_kinetics_table(tmp_path, line):
    tables = {"lists/train.csv": f"{KINETICS}yoga,{A},1,11,train\n", "lists/train.txt": line}
    plan = videos(tmp_path, f"clips/{A}_000001_000011.mp4", tables)
    assert (list(labels(plan).values()), plan.bad) == (["yoga"], [])
    assert list(plan.why_ignored.values()) == [["lists/train.txt"]]


def test_kinetics_600_s_incomplete_and_held_out_tables_are_passed_over(tmp_path):
    tables = {
        "annotations/val.csv": f"{KINETICS}yoga,{A},1,11,val\n",
        "annotations/val.txt": f"{A}_000001_000011\n{B}_000001_000011\n",
        "annotations/kinetics600_holdout_test.csv": f"{KINETICS}yoga,{'c' * 11},1,11,test\n",
    }
    media = [f"val/yoga/{A}_000001_000011.mp4", f"val/training dog/{B}_000001_000011.mp4"]
    plan = videos(tmp_path, media, tables)
    assert labels(plan) == dict(zip(media, ["yoga", "training dog"], strict=True))
    assert (plan.bad, list(plan.splits)) == ([], ["validation"])


def test_another_column_of_a_publisher_s_table_can_be_the_label(tmp_path):
    table = {"Charades_v1_train.csv": "id,scene,actions\nA,Living room,c001 1 2\n"}
    plan = videos(tmp_path / "charades", "A.mp4", table, columns="label=scene")
    assert labels(plan) == {"A.mp4": "Living room"}
    row = {"id": "7", "label": "holding a pen", "template": "Holding [something]"}
    tables = {"train.json": [row], "labels.json": {"Holding something": "0"}}
    plan = videos(tmp_path / "something", "7.webm", tables, columns="label=caption")
    assert labels(plan) == {"7.webm": "holding a pen"}


def test_imagenet_s_validation_is_labelled_by_the_first_word(tmp_path):
    expected = {
        "train/n01/n01_1.JPEG": ("train", "n01"),
        "train/n02/n02_1.JPEG": ("train", "n02"),
        "val/ILSVRC2012_val_00000001.JPEG": ("validation", "n02"),
        "test/ILSVRC2012_test_00000001.JPEG": ("test", None),
    }
    expected = {f"ILSVRC/Data/CLS-LOC/{name}": place for name, place in expected.items()}
    tables = {
        "LOC_val_solution.csv": "ImageId,PredictionString\nILSVRC2012_val_00000001,n02 8 1 9 7\n",
        "LOC_train_solution.csv": "ImageId,PredictionString\nn01_1,n01 1 2 3 4\n",
    }
    assert placed(images(tmp_path, list(expected), tables)) == expected


def test_tiny_imagenet_has_three_splits(tmp_path):
    expected = {
        "train/n01/images/n01_0.JPEG": ("train", "n01"),
        "train/n02/images/n02_0.JPEG": ("train", "n02"),
        "val/images/val_0.JPEG": ("validation", "n02"),
        "test/images/test_0.JPEG": ("test", None),
    }
    tables = {
        "val/val_annotations.txt": "val_0.JPEG\tn02\t0\t32\t44\t62\n",
        "train/n01/n01_boxes.txt": "n01_0.JPEG\t0\t10\t63\t58\n",
    }
    assert placed(images(tmp_path, list(expected), tables)) == expected


def test_imagenet_s_own_archives_have_a_labelled_validation(tmp_path):
    inner = {f"{wnid}.tar": pack({f"{wnid}_1.JPEG": "x"}) for wnid in ("n01440764", "n01751748")}
    val = {f"ILSVRC2012_val_0000000{n}.JPEG": "x" for n in (1, 2)}
    tars = {"ILSVRC2012_img_train.tar": pack(inner), "ILSVRC2012_img_val.tar": pack(val)}
    plan = images(tmp_path, "", tars)
    assert {name.rpartition("/")[2]: place for name, place in placed(plan).items()} == {
        "n01440764_1.JPEG": ("train", "n01440764"),
        "n01751748_1.JPEG": ("train", "n01751748"),
        "ILSVRC2012_val_00000001.JPEG": ("validation", "n01751748"),
        "ILSVRC2012_val_00000002.JPEG": ("validation", "n09193705"),
    }
    assert (len(plan.classes), plan.classes[0]) == (1000, "n01440764")


@pytest.mark.parametrize("ids", [("1", "2", "3"), ("0a-1", "9b-2", "5c-3")])
def test_cub_s_and_nabirds_lists_are_joined_by_their_ids(tmp_path, ids):
    a, b, c = ids
    tables = {
        "images.txt": f"{a} gull/1.jpg\n{b} gull/2.jpg\n{c} wren/1.jpg\n",
        "image_class_labels.txt": f"{c} 10\n{a} 2\n{b} 2\n",
        "train_test_split.txt": f"{b} 0\n{a} 1\n{c} 1\n",
        "classes.txt": "0 Birds\n2 Grey Gull\n10 A Wren\n",
        "bounding_boxes.txt": f"{a} 1.0 1.0 5.0 5.0\n",
    }
    media = "b/images/gull/1.jpg b/images/gull/2.jpg b/images/wren/1.jpg b/masks/gull/1.png"
    plan = images(tmp_path, media, {f"b/{name}": table for name, table in tables.items()})
    assert plan.classes == ["Grey Gull", "A Wren"]
    assert placed(plan) == {
        "b/images/gull/1.jpg": ("train", "Grey Gull"),
        "b/images/gull/2.jpg": ("test", "Grey Gull"),
        "b/images/wren/1.jpg": ("train", "A Wren"),
    }


def test_a_publisher_s_layout_goes_before_tables_and_annotations_before_both(tmp_path):
    tables = {"wave_test_split1.txt": "a.avi 1\n", "train.csv": "file,label\na.avi,clap\n"}
    assert labels(videos(tmp_path, "a.avi", tables)) == {"a.avi": "wave"}
    assert labels(videos(tmp_path, annotations="train.csv")) == {"a.avi": "clap"}


def with_stubs(real_data, root, dataset, table, column):
    shutil.copytree(real_data / "annotations" / dataset, root, dirs_exist_ok=True)
    lines = (line for path in root.glob(table) for line in path.read_text().splitlines()[1:])
    return videos(root, [f"videos/{line.split(',')[column]}.mp4" for line in lines])


@pytest.mark.real_data
def test_the_real_charades_table(real_data, tmp_path):
    plan = with_stubs(real_data, tmp_path, "charades", "*_train.csv", 0)
    found = list(labels(plan).values())
    assert (len(found), found.count([]), len(set().union(*found))) == (200, 7, 147)
    assert sum(len(own["span_start"]) for own in meta(plan).values()) == 1266
    assert (plan.stats["spans_past_end"], plan.stats["spans_ending_before_start"]) == (360, 2)


@pytest.mark.real_data
def test_the_real_epic_kitchens_tables(real_data, tmp_path):
    plan = with_stubs(real_data, tmp_path, "epic", "*_[vt][ae][ls]*.csv", 2)
    splits = [work.split for work in plan.work]
    assert (splits.count("validation"), splits.count("test"), len(plan.classes)) == (300, 50, 97)
    assert ("videos/P01_11.mp4", "validation", "put", 1.56, 2.45) in spans(plan)
    assert (plan.bad, plan.warnings) == ([], [])

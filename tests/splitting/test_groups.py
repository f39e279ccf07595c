"""Which media stay in one split, by their names and rows, and how nearly the ratios hold."""

import collections
import re

import pytest

from tests import helpers
from tests.labels.sources import images, videos
from tests.splitting.builds import write
from tests.splitting.pictures import photo
from tfds_ingest import BalancedImages, ImageFolder, IngestError, VideoFolder


def named(template, groups=5, size=3):
    return [
        template.format(c=c, g=g, n=n) for c in "ab" for g in range(groups) for n in range(size)
    ]


def plan_of(builder, root, names, **options):
    return helpers.plan(builder, write(root, {name: photo(name) for name in names}), **options)


def held_out(plan):
    return {work.name for work in plan.work if work.split == "validation"}


@pytest.mark.parametrize(
    ("builder", "template", "options"),
    [
        (VideoFolder, "{c}/v_{c}_g0{g}_c0{n}.avi", {}),
        (VideoFolder, "{c}/{c}bcdefghi-{g}_0000{n}0_0000{n}9.mp4", {}),
        (VideoFolder, "{c}/Film{g}_{c}_u_nm_np1_fr_goo_{n}.avi", {}),
        (VideoFolder, "{c}/{c}{g} take {n}.mp4", {"group_pattern": r"(\w+) take"}),
        (VideoFolder, "{c}/{c}{g}-Scene-00{n}.mp4", {}),
        (ImageFolder, "{c}/v_{c}_g0{g}_c01_{n}.jpg", {}),
        *(
            (builder, template, options)
            for builder in (ImageFolder, BalancedImages)
            for template, options in [
                ("{c}/{c}{g}_jpg.rf.{n}f3313fddd89ce3e1691040559.jpg", {}),
                ("{c}/video{g}/frame_{n}.jpg", {}),
                ("{c}/images/patient{g}/study{n}/0.jpg", {}),
                ("{c}/{c}{g}_{n}.jpg", {"group_pattern": r"(.+)_"}),
            ]
        ),
    ],
)
def test_one_whole_group_of_each_class_is_held_out(tmp_path, builder, template, options):
    names = named(template)
    found = held_out(plan_of(builder, tmp_path, names, val_ratio=0.2, **options))
    groups = [set(names[start : start + 3]) for start in range(0, 30, 3)]
    assert any(found == one | other for one in groups[:5] for other in groups[5:])


@pytest.mark.parametrize("template", ["{c}/images/{g}{n}.jpg", "{c}/{c}/{g}{n}.jpg"])
def test_a_folder_that_merely_holds_a_class_is_no_group(tmp_path, template):
    assert len(held_out(images(tmp_path, named(template), val_ratio=0.2))) == 6


@pytest.mark.parametrize("template", ["{c}/v{g}/{n}.jpg", "frames/{c}{g}/{n}.jpg"])
def test_subfolders_are_groups_under_a_table_s_labels_too(tmp_path, template):
    names = named(template)
    rows = "".join(f"{name},{number // 15}\n" for number, name in enumerate(names))
    plan = images(
        tmp_path, names, {"t.csv": f"file,label\n{rows}"}, val_ratio=0.2, annotations="t.csv"
    )
    assert (len(held_out(plan)), len({name[:-6] for name in held_out(plan)})) == (6, 2)


def test_a_subject_s_folder_in_every_class_is_one_group(tmp_path):
    for seed in range(4):
        plan = images(tmp_path, named("{c}/s{g}/{n}.jpg"), val_ratio=0.2, seed=seed)
        assert len({name.split("/")[1] for name in held_out(plan)}) == 1


def test_roboflow_s_siblings_are_found_after_a_second_export(tmp_path):
    names = [f"a/{g}_png{'_jpg' * n}.rf.{n}.jpg" for g in range(5) for n in range(3)]
    assert len({name[2] for name in held_out(images(tmp_path, names, val_ratio=0.2))}) == 1


def test_folders_of_storage_that_happen_to_be_named_like_a_label_are_no_groups(tmp_path):
    names = [f"{n % 4}/{'xy'[n % 5 == 0]}/{n}.jpg" for n in range(60)]
    rows = "".join(f"{name},{n % 3 // 2}\n" for n, name in enumerate(names))
    plan = images(
        tmp_path,
        names,
        {"labels.csv": f"file,label\n{rows}"},
        val_ratio=0.2,
        annotations="labels.csv",
    )
    assert not any("group" in remark for remark in plan.remarks)


def test_classes_of_one_group_each_stop_until_groups_are_turned_off(tmp_path):
    with pytest.raises(IngestError, match=r"would be empty.*`group_pattern` to ''.*subfolders"):
        images(tmp_path, named("{c}/video7/{g}{n}.jpg"), val_ratio=0.2)
    assert len(held_out(images(tmp_path, val_ratio=0.2, group_pattern=""))) == 6


def test_a_patient_stays_in_one_split_across_classes_and_is_still_stored(tmp_path):
    rows = "".join(f"{n}.jpg,{'ab'[n % 3 == 0]},p{n % 10}\n" for n in range(30))
    names = [f"{n}.jpg" for n in range(30)]
    plan = images(tmp_path, names, {"labels.csv": f"file,label,patient_id\n{rows}"}, val_ratio=0.2)
    placed = {(work.fields["meta"]["patient_id"], work.split) for work in plan.work}
    assert (len(placed), len(held_out(plan))) == (10, 6)


def test_given_splits_that_divide_a_patient_or_a_pattern_stop_until_that_is_accepted(tmp_path):
    table = "file,label,split,subject\na1.jpg,x,train,1\na2.jpg,x,test,1\nb1.jpg,y,train,2\n"
    with pytest.raises(IngestError) as raised:
        images(tmp_path, "a1.jpg a2.jpg b1.jpg", {"labels.csv": table}, group_pattern="(.)")
    for words in ("`subject`: a1.jpg is in train, and a2.jpg", '"group="', "out `group_pattern`"):
        assert words in str(raised.value)
    assert images(tmp_path, columns="group=").examples == {"train": 2, "test": 1}


def test_a_competition_s_test_may_share_patients_with_train(tmp_path):
    tables = {
        "train.csv": "file,label,patient_id\na.jpg,x,1\nb.jpg,y,2\n",
        "test.csv": "file,patient_id\nc.jpg,1\n",
    }
    plan = images(tmp_path, "train/a.jpg train/b.jpg test/c.jpg", tables)
    assert any("divide 1 group(s) by the column" in remark for remark in plan.remarks)


def test_the_train_folder_inside_a_class_is_no_group(tmp_path):
    names = [*named("{c}/train/{g}{n}.jpg"), "a/test/0.jpg", "b/test/0.jpg"]
    assert len(held_out(images(tmp_path, names, val_ratio=0.2))) == 6


def test_groups_that_overshoot_a_ratio_are_remarked_on_with_the_way_out(tmp_path):
    plan = images(tmp_path, named("{c}/v{g}/{n}.jpg", 2, 10), val_ratio=0.1)
    assert any(re.search("moves 20 of 40 .*`group_pattern` to ''", line) for line in plan.remarks)
    assert len(held_out(images(tmp_path, val_ratio=0.1, group_pattern=""))) == 4


def test_given_splits_that_divide_a_recording_are_kept_and_remarked_on(tmp_path):
    plan = videos(tmp_path, "train/a/v_a_g01_c01.avi test/a/v_a_g01_c02.avi")
    assert {work.split for work in plan.work} == {"train", "test"}
    assert any("divide 1 group(s) by UCF101's" in remark for remark in plan.remarks)


def test_a_pattern_that_matches_nothing_stops(tmp_path):
    with pytest.raises(IngestError, match="matches none"):
        images(tmp_path, named("{c}/{g}{n}.jpg"), val_ratio=0.2, group_pattern=r"(video\d+)")


def test_all_spans_of_a_video_go_to_one_split(tmp_path):
    rows = [f"{v}.mp4,c{v + n},{n},{n + 1}\n" for v in range(4) for n in range(5)]
    table = {"t.csv": "path,label,start,end\n" + "".join(rows)}
    plan = videos(tmp_path, "0.mp4 1.mp4 2.mp4 3.mp4", table, val_ratio=0.25, test_ratio=0.25)
    sizes = collections.Counter((work.split, work.name) for work in plan.work)
    assert sorted(split for split, _ in sizes) == ["test", "train", "train", "validation"]
    assert set(sizes.values()) == {5}
    with pytest.raises(IngestError, match="validation split would be empty"):
        videos(tmp_path, val_ratio=0.2)


def test_a_ratio_is_exact_and_both_builders_hold_out_the_same_images(tmp_path):
    names, ratios = named("{c}/{g}.jpg", 100, 1), {"val_ratio": 0.29, "test_ratio": 0.1}
    every, balanced = (plan_of(b, tmp_path, names, **ratios) for b in (ImageFolder, BalancedImages))
    assert every.examples == {"train": 122, "validation": 58, "test": 20}
    assert {(w.name, w.split) for w in every.work} == {(w.name, w.split) for w in balanced.work}


def test_ratios_divide_each_class_of_train_and_leave_the_other_splits(tmp_path):
    names = [*named("train/{c}/{g}.jpg", 10, 1), "val/a/0.jpg"]
    found = collections.Counter(
        (w.split, w.label) for w in images(tmp_path, names, test_ratio=0.3).work
    )
    assert found == {
        ("train", 0): 7,
        ("train", 1): 7,
        ("test", 0): 3,
        ("test", 1): 3,
        ("validation", 0): 1,
    }
    with pytest.raises(IngestError, match="has a validation split already"):
        images(tmp_path, val_ratio=0.3)
    with pytest.raises(IngestError, match=r"test split would be empty.*`test_ratio`"):
        images(tmp_path, test_ratio=0.05)


@pytest.mark.real_data
def test_no_recording_of_the_real_ucf101_list_is_divided(real_data, tmp_path):
    lines = next((real_data / "video/ucf101").rglob("trainlist01.txt")).read_text().splitlines()
    plan = videos(tmp_path, [line.split()[0] for line in lines], val_ratio=0.1)
    placed = {(re.sub(r"_c\d+", "", work.name), work.split) for work in plan.work}
    assert len(placed) == len({recording for recording, _ in placed}) == 101 * 18
    assert len({name.split("/")[0] for name in held_out(plan)}) == 101
    assert 0.09 < len(held_out(plan)) / len(lines) < 0.11

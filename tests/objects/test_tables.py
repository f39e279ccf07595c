"""Tables with a row for each box."""

import pytest

from tests.objects.sources import boxes, classes, plan, remarked, splits, stop

CAT, DOG = ("cat", [8, 4, 24, 24]), ("dog", [40, 10, 80, 40])
BOTH = {"images/1.jpg": [CAT, DOG], "images/2.jpg": []}
IMAGES = " ".join(BOTH)


@pytest.mark.parametrize(
    "table",
    [
        "path,label,xmin,ymin,xmax,ymax\nimages/1.jpg,cat,8,4,24,24\nimages/1.jpg,dog,40,10,80,40",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        "1.jpg,80,40,cat,8,4,24,24\n\n1.jpg,80,40,dog,40,10,80,40\n2.jpg,80,40,,,,,",
        "Image ID;Y_min;X_min;Y_max;X_max;Class Name;class_id\n"
        "1;4,0;8;24;24;cat;3\n1;10;40;40;80,0;dog;4",
        "frame,xmin,ymin,xmax,ymax,label\n1,8,4,24,24,cat\n1,40,10,80,40,dog",
        "Boxes, 2024\nfile\tcategory\tXMin\tXMax\tYMin\tYMax\n"
        "1.jpg\tcat\t8\t24\t4\t24\n1.jpg\tdog\t40\t80\t10\t40",
    ],
)
def test_corners_that_are_named_as_such_need_no_option(tmp_path, table):
    assert boxes(plan(tmp_path, IMAGES, {"boxes.csv": table})) == BOTH


@pytest.mark.parametrize(
    ("header", "cat", "dog", "box_format"),
    [
        ("file,label,x,y,w,h", "8,4,16,20", "40,10,40,30", "xywh"),
        ("file,label,x,y,width,height", "16,14,16,20", "60,25,40,30", "cxcywh"),
        ("file,label,x1,y1,x2,y2", "8,4,24,24", "40,10,80,40", "xyxy"),
        ("file,label,bbox_x,bbox_y,bbox_width,bbox_height", "8,4,16,20", "40,10,40,30", "xywh"),
        ("file,label,bbox", '"[4.0, 8, 24, 24]"', '"[10, 40, 40, 80]"', "yxyx"),
        ("file,label,cx,cy,w,h", ".2,.35,.2,.5", ".75,.625,.5,.75", "cxcywh_fractions"),
        ("file,label,xmin,ymin,xmax,ymax", ".1,.1,.3,.6", ".5,.25,1,1", "xyxy_fractions"),
        ("", "8,4,24,24", "40,10,80,40", "xyxy"),
    ],
)
def test_other_spellings_stop_until_box_format_settles_them(tmp_path, header, cat, dog, box_format):
    table = f"{header}\n1.jpg,cat,{cat}\n1.jpg,dog,{dog}\n".lstrip()
    assert "`box_format`" in stop(tmp_path, IMAGES, {"train.csv": table})
    assert boxes(plan(tmp_path, box_format=box_format)) == BOTH


def test_box_format_none_reads_the_table_for_its_labels(tmp_path):
    table = "file,label,x,y,w,h\n1.jpg,cat,1,2,3,4\n2.jpg,dog,1,2,3,4\n"
    assert "set it to none" in stop(tmp_path, IMAGES, {"train.csv": table})
    made = plan(tmp_path, box_format="none")
    assert list(made.classes) == ["cat", "dog"] and "objects" not in made.features


def test_a_table_of_classes_that_also_gives_a_region_stays_one_of_classes(tmp_path):
    table = "Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path\n5,5,20,20,0,1.jpg\n5,5,20,20,1,2.jpg"
    made = plan(tmp_path, IMAGES, {"Train.csv": table})
    assert sorted(work.label for work in made.work) == [0, 1] and "objects" not in made.features


def test_an_unknown_class_column_stops_until_columns_names_it(tmp_path):
    table = "file,beast,xmin,ymin,xmax,ymax\n1.jpg,cat,8,4,24,24\n1.jpg,dog,40,10,80,40"
    assert "'label=beast'" in stop(tmp_path, IMAGES, {"train.csv": table})
    assert boxes(plan(tmp_path, columns="label=beast")) == BOTH
    assert classes(plan(tmp_path, columns="label=")) == ["object"]


def test_splits_flags_and_columns_about_whole_images_are_kept(tmp_path):
    table = """file,label,xmin,ymin,xmax,ymax,split,iscrowd,camera,score
1.jpg,2,8,4,24,24,train,0,left,0.1
1.jpg,10,8,4,24,24,Train,1,left,0.2
2.jpg,2,8,4,24,24,val,0,right,0.3"""
    made = plan(tmp_path, IMAGES, {"boxes.csv": table})
    assert splits(made) == {"images/1.jpg": "train", "images/2.jpg": "validation"}
    first = next(work.fields for work in made.work if work.split == "train")
    assert first["objects"]["label"].tolist() == [2, 10]
    assert first["objects"]["is_crowd"].tolist() == [False, True]
    assert first["meta"]["camera"] == "left" and remarked(made, "not stored: score")


@pytest.mark.parametrize(
    ("column", "cells", "options"),
    [
        ("is_valid", ("0", "1"), {}),
        ("usage", ("Training", "dev"), {}),
        ("part", ("a", "b"), {"columns": "split=part", "split_names": "a=train,b=validation"}),
    ],
)
def test_a_split_is_read_as_in_any_table(tmp_path, column, cells, options):
    rows = [f"{n}.jpg,cat,8,4,24,24,{cells[n - 1]}" for n in (1, 1, 2)]
    table = "\n".join([f"file,label,xmin,ymin,xmax,ymax,{column}", *rows])
    made = plan(tmp_path, IMAGES, {"boxes.csv": table}, **options)
    assert splits(made) == {"images/1.jpg": "train", "images/2.jpg": "validation"}


@pytest.mark.parametrize("group", ["patient_id", "study_id", "video"])
def test_a_groups_images_stay_in_one_split(tmp_path, group):
    rows = [f"{n}.jpg,cat,8,4,24,24,p{n // 5}" for n in range(20)]
    table = "\n".join([f"file,label,xmin,ymin,xmax,ymax,{group}", *rows])
    made = plan(tmp_path, " ".join(f"{n}.jpg" for n in range(20)), {"b.csv": table}, val_ratio=0.5)
    places = {(work.fields["meta"][group], work.split) for work in made.work}
    assert len(places) == 4 and {split for _, split in places} == {"train", "validation"}


@pytest.mark.parametrize(
    "files",
    [
        {"Test.csv": "Image_ID\n3.jpg"},
        {"SampleSubmission.csv": "Image_ID,class,xmin,ymin,xmax,ymax\n3.jpg,cat,0,0,9,9"},
    ],
)
def test_a_competitions_test_images_are_never_training_images_with_no_object(tmp_path, files):
    table = "Image_ID,cell_type,xmin,ymin,xmax,ymax\n1.jpg,cat,8,4,24,24\n1.jpg,dog,40,10,80,40"
    made = plan(tmp_path, f"{IMAGES} images/3.jpg", files | {"Train.csv": table})
    assert boxes(made) == BOTH | {"images/3.jpg": []}
    assert [name for name, split in splits(made).items() if split == "test"] == ["images/3.jpg"]


def test_box_format_with_no_boxes_stops(tmp_path):
    files = {"train.csv": "file,label,a,b,c,d\n1.jpg,cat,1,2,3,4"}
    assert "no file has boxes" in stop(tmp_path, "1.jpg", files, box_format="xyxy")


def test_a_table_that_names_few_of_the_images_stops(tmp_path):
    table = "frame,label,xmin,ymin,xmax,ymax\n1,cat,8,4,24,24"
    assert "`unlabeled`" in stop(tmp_path, "1.jpg 2.jpg 3.jpg 4.jpg", {"boxes.csv": table})
    assert len(plan(tmp_path, unlabeled="keep").work) == 4


def test_a_row_with_no_split_makes_its_image_bad_input(tmp_path):
    rows = ["1.jpg,cat,8,4,24,24,train", "2.jpg,cat,8,4,24,24,train", "2.jpg,dog,8,4,24,24,?"]
    table = "\n".join(["file,label,xmin,ymin,xmax,ymax,split", *rows])
    made = plan(tmp_path, IMAGES, {"boxes.csv": table})
    assert list(boxes(made)) == ["images/1.jpg"] and "images/2.jpg" in dict(made.bad)


def test_a_broken_row_never_costs_an_image_one_of_its_boxes(tmp_path):
    table = "path,label,xmin,ymin,xmax,ymax\n1.jpg,cat,8,4,24,24\n2.jpg,cat,8,4,24,24\n2.jpg,dog,8,"
    made = plan(tmp_path, IMAGES, {"boxes.csv": table + "4,?,24"})
    assert list(boxes(made)) == ["images/1.jpg"] and "boxes.csv:4" in made.bad[0].reason
    assert "boxes.csv:4" in stop(tmp_path, "", {"boxes.csv": table + "4,1,2,3,4"})

"""Pascal VOC's XML, in its own folders and beside the images."""

import pytest

from tests.objects.sources import bndbox, boxes, classes, plan, remarked, splits, stop, stripes, voc

BOX = [8, 4, 24, 24]
CAT = voc(("cat", BOX))


def devkit(*stems):
    images = " ".join(f"VOC/JPEGImages/{stem}.jpg" for stem in stems)
    return images, {f"VOC/Annotations/{stem}.xml": CAT for stem in stems}


def test_the_lists_give_the_splits_and_trainval_repeats_none(tmp_path):
    images, files = devkit("a", "b", "c", "unlisted")
    lists = {"train": "a", "val": "b", "trainval": "a\nb", "test": "c", "cat_train": "b  1"}
    files |= {f"VOC/ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    made = plan(tmp_path, images, files | {"VOC/ImageSets/Layout/train.txt": "c 1"})
    assert sorted((work.name[15:], work.split) for work in made.work) == [
        ("a.jpg", "train"),
        ("b.jpg", "validation"),
        ("c.jpg", "test"),
    ]
    assert made.unused == 1 and made.work[0].fields["meta"]["image_id"] in "abc"


def test_trainval_alone_is_train(tmp_path):
    images, files = devkit("a", "b")
    files |= {"VOC/ImageSets/Main/trainval.txt": "a", "VOC/ImageSets/Main/test.txt": "b"}
    assert sorted(splits(plan(tmp_path, images, files)).values()) == ["test", "train"]


def test_a_box_has_no_offset_and_a_part_is_no_object(tmp_path):
    hand = f"<part><name>hand</name>{bndbox(1, 1, 3, 3)}</part><difficult>1</difficult>"
    made = plan(tmp_path, "1.jpg", {"1.xml": voc(("person", [8.5, 4, 80, 24], hand), ("cat", BOX))})
    assert boxes(made) == {"1.jpg": [("person", [8.5, 4, 80, 24]), ("cat", BOX)]}
    assert made.work[0].fields["objects"]["is_difficult"].tolist() == [True, False]
    assert classes(made) == ["cat", "person"]


def test_files_beside_images_keep_the_split_and_class_folders(tmp_path):
    stems = ["train/cat/1", "train/dog/1", "val/dog/1"]
    files = {f"{stem}.xml": voc((stem, BOX), size=(0, 0)) for stem in stems}
    made = plan(tmp_path, " ".join(f"{stem}.jpg" for stem in stems), files)
    assert boxes(made) == {f"{stem}.jpg": [(stem, BOX)] for stem in stems}
    assert sorted((w.split, made.classes[w.label]) for w in made.work) == [
        ("train", "cat"),
        ("train", "dog"),
        ("validation", "dog"),
    ]


def test_the_filename_stands_in_when_no_image_has_the_stem(tmp_path):
    made = plan(
        tmp_path, "images/photo.jpg", {"xml/7.xml": voc(("cat", BOX), filename="photo.jpg")}
    )
    assert boxes(made) == {"images/photo.jpg": [("cat", BOX)]}


def test_a_name_typed_in_another_case_is_the_same_class(tmp_path):
    made = plan(
        tmp_path, "1.jpg", {"1.xml": voc(*((n, BOX) for n in ("car", " Car", "car", "A", "a")))}
    )
    assert classes(made) == ["A", "a", "car"] and remarked(made, "called Car count as car")


def test_text_is_utf8_or_as_declared_or_as_encoding_says(tmp_path):
    written = voc(("汽车", BOX))
    declared = f'<?xml version="1.0" encoding="GB2312"?>{written}'
    assert classes(plan(tmp_path, "1.jpg", {"1.xml": declared.encode("gbk")})) == ["汽车"]
    assert "`encoding`" in stop(tmp_path, "", {"1.xml": written.encode("gbk")})
    assert classes(plan(tmp_path, encoding="gbk")) == ["汽车"]


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "1.xml">]>' + voc(("&e;", BOX)), "entities"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]>' + voc(("&e;", BOX)), "entities"),
        (CAT[:-20], "not valid XML"),
        ("", "empty"),
        (voc(("cat", [1, 2, "", 4])), "no box of four numbers"),
        (voc(("cat", [1, 2, "nan", 4])), "no box of four numbers"),
    ],
)
def test_an_image_whose_xml_is_unsafe_or_broken_is_bad_input(tmp_path, written, reason):
    made = plan(tmp_path, "1.jpg 2.jpg", {"1.xml": CAT, "2.xml": written})
    assert list(boxes(made)) == ["1.jpg"]
    assert made.bad[0].source == "2.jpg" and reason in made.bad[0].reason


def test_an_image_without_a_file_stops_until_unlabeled_settles_it(tmp_path):
    assert "`unlabeled`" in stop(tmp_path, "1.jpg 2.jpg", {"1.xml": CAT})
    assert boxes(plan(tmp_path, unlabeled="keep")) == {"1.jpg": [("cat", BOX)], "2.jpg": []}


def test_a_few_images_without_a_file_are_left_out_and_counted(tmp_path):
    images, files = devkit(*range(20))
    made = plan(tmp_path, f"{images} VOC/JPEGImages/new.jpg", files)
    assert (len(made.work), made.unused) == (20, 1) and remarked(made, "1 of 21", "new.jpg")


def test_the_lists_go_before_the_name_of_a_table_that_repeats_the_boxes(tmp_path):
    images, files = devkit("a", "b")
    files |= {"VOC/ImageSets/Main/train.txt": "a", "VOC/ImageSets/Main/val.txt": "b"}
    rows = ["filename,cell_type,xmin,xmax,ymin,ymax", *(f"{s}.jpg,cat,8,24,4,24" for s in "ab")]
    made = plan(tmp_path, images, files | {"test.csv": "\n".join(rows)})
    assert sorted(splits(made).values()) == ["train", "validation"]


def test_the_devkits_masks_join_its_boxes(tmp_path):
    images, files = devkit("a", "b")
    files["VOC/Annotations/b.xml"] = voc(("dog", BOX))
    files |= {f"VOC/Segmentation{kind}/a.png": stripes(0, 8, 255) for kind in ("Class", "Object")}
    made = plan(tmp_path, images, files)
    assert sorted(work.reads[1:] for work in made.work) == [(), ("VOC/SegmentationClass/a.png",)]
    assert made.metadata["mask_classes"][8] == "cat" and classes(made) == ["cat", "dog"]


def test_kaggles_imagenet_stays_a_dataset_of_classes(tmp_path):
    files = {
        "Annotations/train/n01/a.xml": CAT,
        "LOC_val_solution.csv": "ImageId,PredictionString\nc,n02 1 2 3 4\n",
    }
    made = plan(tmp_path, "Data/train/n01/a.jpg Data/train/n02/b.jpg Data/val/c.jpg", files)
    assert "objects" not in made.features and list(made.classes) == ["n01", "n02"]

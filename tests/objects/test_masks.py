"""Which files are masks, and what their pixels mean."""

import tarfile

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests import helpers
from tests.objects import sources
from tests.objects.sources import build, encoded, masks, plan, splits, stop, stripes, write
from tfds_ingest import BalancedImages

RED, GREEN, BLUE = (200, 0, 0), (0, 200, 0), (0, 0, 200)


def pairs(*contents):
    """The images and the files of a source with these masks."""
    names = [f"images/{number}.jpg" for number in range(len(contents))]
    return " ".join(names), {f"masks/{n}.png": own for n, own in enumerate(contents)}


def stored(tmp_path, *contents, files=None, **options):
    """The class numbers of these masks in a built dataset, and the classes' names."""
    images, own = pairs(*contents)
    source = write(tmp_path / "source", images, own | (files or {}))
    examples, info = build(source, tmp_path / "data", **options)
    return [examples[name]["mask"][..., 0] for name in images.split()], info.metadata[
        "mask_classes"
    ]


def with_palette(pixels, *colours):
    image = Image.fromarray(pixels)
    image.putpalette([value for colour in colours for value in colour])
    return image


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{split}/{n}.jpg", "masks/{split}/{n}.png"),
        ("{split}/{n}.png", "{split}annot/{n}.png"),
        ("{split}/image/{n}.png", "{split}/label/{n}.png"),
        ("{split}/{n}.jpg", "{split}/{n}_mask.png"),
        ("{split}/{n}.png", "{split}_labels/{n}_L.png"),
        ("{split}_images/img_{n}.jpg", "{split}_masks/mask_{n}.png"),
        ("seg/img_dir/{split}/{n}.jpg", "seg/ann_dir/{split}/{n}.png"),
        (
            "leftImg8bit/{split}/{split}town/{n}_leftImg8bit.png",
            "gtFine/{split}/{split}town/{n}_gtFine_labelIds.png",
        ),
    ],
)
def test_masks_are_found_by_the_usual_names(tmp_path, image, mask):
    places = [{"split": split, "n": n} for split in ("train", "val") for n in (1, 2)]
    expected = {image.format(**own): mask.format(**own) for own in places}
    made = plan(tmp_path, " ".join(expected), dict.fromkeys(expected.values(), stripes(0, 1)))
    assert masks(made) == expected and not made.classes and not made.bad
    assert sorted(splits(made).values()) == ["train", "train", "validation", "validation"]
    assert made.class_counts["train"] == {"0": 2, "1": 2}


@pytest.mark.parametrize(
    "folders",
    [("mask", "no_mask"), ("with_mask", "without_mask"), ("face", "face_mask"), ("label", "box")],
)
def test_classes_that_sound_like_masks_stay_classes(tmp_path, folders):
    made = plan(tmp_path, " ".join(f"{folder}/{n}.jpg" for folder in folders for n in (1, 2)))
    assert list(made.classes) == sorted(folders) and "mask" not in made.features


def test_the_option_names_a_folder_that_no_convention_finds(tmp_path):
    files = {f"1st_manual/{n}_manual1.png": stripes(0, 255) for n in (21, 22)}
    made = plan(tmp_path, "eyes/21_training.jpg eyes/22_training.jpg", files, masks="1st_manual")
    assert masks(made) == {
        f"eyes/{n}_training.jpg": f"1st_manual/{n}_manual1.png" for n in (21, 22)
    }
    assert "1st_manual, eyes" in stop(tmp_path, masks="manual")


def test_a_mask_folder_whose_stems_fit_no_image_stops(tmp_path):
    message = stop(tmp_path, "images/scan7.jpg", {"masks/truth7.png": stripes(0, 1)})
    folder, none = sources.advised(message, "masks")
    assert masks(plan(tmp_path, masks=folder)) == {"images/scan7.jpg": "masks/truth7.png"}
    assert "mask" not in plan(tmp_path, masks=none).features


def test_two_kinds_of_masks_stop_until_one_is_chosen(tmp_path):
    files = {f"{kind}/1.png": stripes(0, 1) for kind in ("labels", "masks")}
    (choice,) = sources.advised(stop(tmp_path, "images/1.jpg", files), "masks")
    assert masks(plan(tmp_path, masks=choice)) == {"images/1.jpg": "labels/1.png"}


def test_class_folders_and_tables_still_give_labels(tmp_path):
    files = {f"{name}/1_mask.png": stripes(0, 255) for name in ("benign", "malignant")}
    made = plan(tmp_path / "a", "benign/1.png malignant/1.png", files)
    assert {w.name: made.classes[w.label] for w in made.work} == {
        "benign/1.png": "benign",
        "malignant/1.png": "malignant",
    }
    images, files = pairs(stripes(0, 1), stripes(0, 1))
    files["metadata.csv"] = "file,label,split,age\n0.jpg,a,train,30\n1.jpg,a,val,40"
    made = plan(tmp_path / "b", images, files)
    assert sorted((w.split, w.label, w.fields["meta"]["age"], w.reads[1]) for w in made.work) == [
        ("train", 0, 30, "masks/0.png"),
        ("validation", 0, 40, "masks/1.png"),
    ]


def test_balanced_images_never_takes_a_mask_for_an_image(tmp_path):
    images = [f"{name}/images/{n}.png" for name in ("covid", "normal") for n in (1, 2)]
    write(tmp_path, " ".join(images), {n.replace("images", "masks"): stripes(0, 1) for n in images})
    made = helpers.plan(BalancedImages, tmp_path, val_ratio=0)
    assert sorted(work.name for work in made.work) == images and made.ignored == 4


def test_a_mask_of_another_shape_a_broken_one_and_one_without_an_image_are_bad_input(tmp_path):
    images, files = pairs(stripes(0, 1), stripes(0, 1, width=40, height=20), b"junk")
    made = plan(tmp_path, images, files | {"masks/9.png": stripes(0, 1)})
    assert list(masks(made)) == ["images/0.jpg"]
    reasons = dict(made.bad)
    assert reasons.keys() == {"images/1.jpg", "images/2.jpg", "masks/9.png"}
    assert reasons["images/1.jpg"] == "it is 80x40, but its mask masks/1.png is 40x20"


def test_an_image_without_a_mask_stops_unless_it_is_a_test(tmp_path):
    source = write(
        tmp_path / "source",
        "train/1.jpg train/2.jpg test/3.jpg",
        {"train/1_mask.png": stripes(0, 1)},
    )
    message = stop(source)
    assert "train/2.jpg" in message and "test/3.jpg" not in message
    examples, _ = build(source, tmp_path / "data", unlabeled="keep")
    assert [np.unique(examples[name]["mask"]).tolist() for name in sorted(examples)] == [
        [255],
        [0, 1],
        [255],
    ]


def test_black_and_white_masks_are_two_classes_however_they_are_saved(tmp_path):
    given = [
        stripes(0, 255),
        stripes((0, 0, 0), (255, 255, 255)),
        stripes(0, 1) > 0,
        stripes((0, 0, 0, 0), (0, 0, 0, 255)),
        stripes(0, 255, dtype=np.uint16),
        stripes(0, 65_535, dtype=np.uint16),
    ]
    found, names = stored(tmp_path, *given)
    np.testing.assert_array_equal(found, [stripes(0, 1)] * len(given), strict=True)
    assert names == ["background", "foreground"]
    (mask,), names = stored(tmp_path / "lossy", encoded(stripes(0, 255, 0), "JPEG"))
    assert (mask == stripes(0, 1, 0)).all() and len(names) == 2


def test_grey_and_palette_values_are_classes(tmp_path):
    grey, palette = stripes((0, 0, 0), (2, 2, 2)), with_palette(stripes(0, 2), BLUE, RED, GREEN)
    found, names = stored(tmp_path, stripes(0, 2, 255), grey, palette)
    np.testing.assert_array_equal(found, [stripes(0, 2, 255), *[stripes(0, 2)] * 2], strict=True)
    assert names == ["0", "1", "2"]
    (mask,), names = stored(tmp_path / "wide", wide := stripes(0, 255, 300, dtype=np.uint16))
    np.testing.assert_array_equal(mask, wide, strict=True)
    assert names == list(map(str, range(301)))


def test_255_is_ignored_in_every_mask_once_any_has_a_third_value(tmp_path):
    found, names = stored(tmp_path, stripes(0, 255), stripes(0, 1))
    assert found[0].max() == 255 and names == ["0", "1"]


def test_soft_edges_are_no_classes(tmp_path):
    large = Image.new("L", (320, 160))
    ImageDraw.Draw(large).ellipse((40, 20, 260, 140), 255)
    soft = np.asarray(large.reduce(4))
    (mask,), names = stored(tmp_path, soft)
    assert len(np.unique(soft)) > 9 and len(names) == 2 and (mask == (soft >= 128)).all()


def test_classes_that_were_saved_as_jpeg_stop(tmp_path):
    assert "saved with loss" in stop(tmp_path, *pairs(encoded(stripes(0, 1, 2), "JPEG")))


@pytest.mark.parametrize(
    ("name", "table"),
    [
        (
            "class_dict.csv",
            "name, r, g, b\nsky, 0, 0, 200\nrose bush, 200, 0, 0\nignore, 0, 200, 0",
        ),
        ("classes.csv", "id;B;G;R;Name\n0;200;0;0;sky\n1;0;0;200;rose bush\n2;0;200;0;ignore"),
        (
            "label_class_dict.csv",
            "Classes\n\nname,r,g,b,note\nsky,0,0,200.0,x\nrose bush,200,0,0,\nignore,0,200,0,y",
        ),
        ("label_colors.txt", "0 0 200\tsky\n200 0 0\t\trose bush\n0 200 0 ignore"),
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nsky:0,0,200::\nrose bush:200,0,0::\nignore:0,200,0::",
        ),
        ("colours.csv", "class,colour\nsky,#0000C8\nrose bush,#c80000\nignore,#00C800"),
    ],
)
def test_a_table_of_colours_is_read_however_it_is_written(tmp_path, name, table):
    images, files = pairs(stripes(BLUE, GREEN), stripes(RED, BLUE))
    made = plan(tmp_path, images, files | {name: table})
    assert made.metadata["mask_classes"] == ["sky", "rose bush"]
    assert made.class_counts == {"train": {"sky": 2, "rose bush": 1}}


def test_colours_stop_until_a_table_names_them(tmp_path):
    given = [stripes(RED, BLUE, GREEN), with_palette(stripes(0, 1), RED, BLUE)]
    assert "class_dict.csv" in stop(tmp_path / "source", *pairs(*given))
    table = "name,r,g,b\nsky,0,0,200\nrose bush,200,0,0\nignore,0,200,0"
    found, names = stored(tmp_path, *given, files={"class_dict.csv": table})
    np.testing.assert_array_equal(found, [stripes(1, 0, 255), stripes(1, 0)])
    assert names == ["sky", "rose bush"]


def test_palettes_that_differ_by_file_are_colours(tmp_path):
    given = [with_palette(stripes(0, 1), *colours) for colours in ((BLUE, RED), (BLUE, GREEN))]
    assert "no table says" in stop(tmp_path, *pairs(*given))


def test_a_colour_or_a_value_that_the_table_lacks_stops(tmp_path):
    images, files = pairs(stripes(RED, BLUE))
    files["class_dict.csv"] = "name,r,g,b\nsky,0,0,200"
    assert "(200, 0, 0), which class_dict.csv lacks" in stop(tmp_path / "a", images, files)
    images, files = pairs(stripes(0, 1, 2))
    files["_classes.csv"] = "Pixel Value, Class\n0, background\n1, cat"
    assert "value(s) 2, as masks/0.png does" in stop(tmp_path / "b", images, files)


def test_roboflows_table_names_the_values(tmp_path):
    table = "Pixel Value, Class\n0, background\n1, class 1\n2, dog"
    files = {f"{split}/1_mask.png": stripes(0, 2) for split in ("train", "valid")}
    files |= {f"{split}/_classes.csv": table for split in ("train", "valid")}
    made = plan(tmp_path, "train/1.jpg valid/1.jpg", files)
    assert made.metadata["mask_classes"] == ["background", "class 1", "dog"] and not made.classes


def test_a_list_of_names_counts_only_if_it_starts_with_the_background(tmp_path):
    images, files = pairs(stripes(0, 1))
    made = plan(tmp_path, images, files | {"class_names.txt": "_background_\ncat\ndog"})
    assert made.metadata["mask_classes"] == ["_background_", "cat", "dog"]
    made = plan(tmp_path, "", {"class_names.txt": "cat\ndog"})
    assert made.metadata["mask_classes"] == ["0", "1"]


def test_folders_of_patients_are_no_classes_and_further_masks_are_not_lost(tmp_path):
    files = {f"{case}/1_mask.png": stripes(0, 255) for case in ("CS_17", "DU_42", "DU_43")}
    images = " ".join(name.replace("_mask", "") for name in files)
    made = plan(tmp_path, images, files | {"DU_43/1_mask_1.png": stripes(255, 0)})
    assert not made.classes and list(dict(made.bad)) == ["DU_43/1.png"]


def test_mask_classes_keep_their_numbers_in_an_update(tmp_path):
    table = {"class_dict.csv": "name,r,g,b\nrose,200,0,0\nsky,0,0,200"}
    stored(tmp_path, stripes(RED, BLUE), files=table)
    table = {"class_dict.csv": "name,r,g,b\ngrass,0,200,0\nrose,200,0,0\nsky,0,0,200"}
    given = stripes(RED, BLUE), stripes(GREEN, BLUE)
    found, names = stored(tmp_path, *given, files=table, download_config=helpers.UPDATE)
    np.testing.assert_array_equal(found, [stripes(0, 1), stripes(2, 1)])
    assert names == ["rose", "sky", "grass"]


def test_an_update_never_turns_a_class_into_ignored_pixels(tmp_path):
    stored(tmp_path, stripes(0, 255))
    given = stripes(0, 255), stripes(0, 7)
    with pytest.raises(ValueError, match="255 would be ignored"):
        stored(tmp_path, *given, download_config=helpers.UPDATE)
    table = {"_classes.csv": "Pixel Value, Class\n0, background\n7, other\n255, foreground"}
    found, names = stored(tmp_path, *given, files=table, download_config=helpers.UPDATE)
    assert found[0].max() == 1 and names[found[1].max()] == "other"


def test_oxford_pets_gives_breeds_splits_and_trimaps_from_its_archives(tmp_path):
    stems = ["Tabby_1", "Tabby_2", "great_dane_1", "great_dane_2", "great_dane_3"]
    files = {f"annotations/trimaps/{stem}.png": stripes(2, 3, 1) for stem in stems}
    files |= {
        "annotations/trainval.txt": "Tabby_1 2 1 1\ngreat_dane_1 1 2 1\n",
        "annotations/test.txt": "Tabby_2 2 1 1\ngreat_dane_2 1 2 1\n",
        "annotations/list.txt": "#Image CLASS-ID SPECIES BREED ID\nTabby_1 2 1 1\n",
        "annotations/xmls/Tabby_1.xml": sources.voc(("cat", [1, 1, 9, 9])),
    }
    unpacked = write(tmp_path / "unpacked", " ".join(f"images/{s}.jpg" for s in stems), files)
    (source := tmp_path / "source").mkdir()
    for name in ("images", "annotations"):
        with tarfile.open(source / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(unpacked / name, name)
    examples, info = build(source, tmp_path / "data")
    assert {split: own.num_examples for split, own in info.splits.items()} == {
        "train": 2,
        "test": 2,
    }
    assert (
        info.features["label"].names == ["great_dane", "Tabby"] and "objects" not in info.features
    )
    tabby = next(own for name, own in examples.items() if name.endswith("Tabby_2.jpg"))
    assert (tabby["label"], tabby["meta"]["species"]) == (1, "cat")
    names = [info.metadata["mask_classes"][tabby["mask"][0, x, 0]] for x in (0, 40, 79)]
    assert names == ["background", "border", "pet"]


def test_masks_with_255_where_the_others_have_1_stop(tmp_path):
    assert "one class" in stop(tmp_path, *pairs(stripes(0, 1), *[stripes(0, 255)] * 2))
    table = {"_classes.csv": "Pixel Value, Class\n0, ground\n1, road\n255, ignore"}
    assert plan(tmp_path, "", table).metadata["mask_classes"] == ["ground", "road"]


def test_run_lengths_and_tables_of_other_things_are_no_labels(tmp_path):
    files = {f"train_masks/c{n}_01_mask.png": stripes(0, 255) for n in (1, 2)}
    files["train_masks.csv"] = "img,rle_mask\nc1_01.jpg,1 2 5 4\nc2_01.jpg,1 2 6 4\n"
    files["metadata.csv"] = "id,year\nc1,2014\nc2,2015\n"
    made = plan(tmp_path, "train/c1_01.jpg train/c2_01.jpg", files)
    assert not made.classes and len(made.work) == 2 and all(masks(made).values())

"""Boxes and masks lie on their shapes, after any orientation, size, crop and flip."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.objects import sources
from tests.objects.sources import boxes, coco, encoded, photo, plan, stop, stripes, voc
from tfds_ingest import ImageDecoder

COLOURS = np.array([(90, 90, 90), (250, 0, 0), (0, 250, 0), (0, 0, 250)], np.uint8)


def scene(rng):
    """The mask of three rectangles, each in a quarter of its own."""
    height, width = rng.choice(np.arange(60, 130, 9), 2, replace=False)
    mask = np.zeros((height, width), np.uint8)
    for value, quarter in enumerate(rng.permutation(4)[:3], 1):
        top, left = quarter // 2 * height // 2, quarter % 2 * width // 2
        y, x = top + rng.integers(0, 10), left + rng.integers(0, 10)
        mask[y : y + rng.integers(12, 20), x : x + rng.integers(12, 20)] = value
    return mask


def extent(is_inside):
    """ymin, xmin, ymax, xmax of the true pixels."""
    rows, columns = np.nonzero(is_inside)
    return np.array([rows.min(), columns.min(), rows.max() + 1, columns.max() + 1])


def upright(pixels, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.fixture(
    scope="module", params=[("upright", None), ("stored", None), ("stored", 48)], ids=str
)
def examples(request, tmp_path_factory):
    """A dataset of all eight orientations, annotated in one frame, with pictures as stored."""
    frame, short_side = request.param
    rng, files, objects, sizes = np.random.default_rng(0), {}, {}, []
    for orientation in range(1, 9):
        for suffix, kind in ((".png", "PNG"), (".jpg", "JPEG")):
            name, mask = f"{orientation}{kind}", scene(rng)
            files[f"images/{name}{suffix}"] = encoded(COLOURS[mask], kind, orientation, quality=98)
            mask = upright(mask, orientation) if frame == "upright" else mask
            files[f"masks/{name}.png"] = mask
            corners = {value: extent(mask == value).tolist() for value in (1, 2, 3)}
            own = [(value, [x, y, r - x, b - y]) for value, (y, x, b, r) in corners.items()]
            objects[name + suffix] = own
            sizes.append({"height": mask.shape[0], "width": mask.shape[1]})
    contents = coco(objects, {1: "red", 2: "green", 3: "blue"})
    contents["images"] = [a | b for a, b in zip(contents["images"], sizes, strict=True)]
    root = tmp_path_factory.mktemp("shapes")
    source = sources.write(root / "source", "", files | {"shapes.json": contents})
    found, _ = sources.build(source, root / "data", short_side=short_side)
    assert len(found) == 16
    as_stored = [
        own | {"image": encoded(own["image"], "JPEG", quality=98)} for own in found.values()
    ]
    return lambda index: as_stored[index]


@hypothesis.settings(max_examples=50)
@hypothesis.given(
    index=st.integers(0, 15),
    size=st.tuples(st.integers(40, 120), st.integers(40, 120)),
    mode=st.sampled_from(["center", "random"]),
    flip=st.booleans(),
    more=st.sampled_from([{}, {"scale": (0.4, 1)}, {"fit": "pad"}, {"shift": 12}, {"resize": 130}]),
    seed=st.integers(0, 999),
)
def test_shapes_lie_under_their_boxes_and_masks(examples, index, size, mode, flip, more, seed):
    decoder = ImageDecoder(size, mode, flip=flip, seed=0, **more)
    example = decoder.random_map(examples(index), np.random.default_rng(seed))
    image, mask, objects = example["image"].astype(int), example["mask"][..., 0], example["objects"]
    assert mask.shape == image.shape[:2] == size
    assert len({len(own) for own in objects.values()}) == 1
    assert not image[mask == 255].any(), "only padding is ignored"
    # Colour is stored for pairs of pixels, so an edge is known to a stored pixel and a half.
    zoom = more.get("resize", max(size)) / min(example["height"], example["width"])
    slack = 1 + 1.5 * zoom * (1.8 if "scale" in more else 1)
    for label in range(3):
        in_colour = image[..., label] - np.delete(image, label, axis=-1).max(axis=-1) > 125
        in_mask = mask == label + 1
        if label not in objects["label"]:
            for found in filter(np.any, (in_colour, in_mask)):
                assert min(np.ptp(extent(found).reshape(2, 2), axis=0)) <= slack
            continue
        box = objects["bbox"][objects["label"] == label][0] * (size * 2)
        if min(box[2:] - box[:2]) > 2 * slack:
            assert np.abs(extent(in_colour) - box).max() <= slack
            assert np.abs(extent(in_mask) - box).max() <= slack / 2


def turned(orientation, name="1.jpg"):
    return {name: photo(name, orientation=orientation)}


def test_a_half_turn_alone_stops_until_drawn_on_settles_it(tmp_path):
    files = turned(3) | {"1.xml": voc(("cat", [8, 4, 24, 24]))}
    assert "`drawn_on`" in stop(tmp_path, "", files)
    assert boxes(plan(tmp_path, drawn_on="upright")) == {"1.jpg": [("cat", [8, 4, 24, 24])]}
    made = plan(tmp_path, drawn_on="stored")
    assert boxes(made) == {"1.jpg": [("cat", [56, 16, 72, 36])]}
    assert made.work[0].fields["meta"]["orientation"] == 3


def test_a_mask_of_a_half_turned_photo_stops_unless_it_is_turned_itself(tmp_path):
    assert "`drawn_on`" in stop(tmp_path, "", turned(3) | {"1_mask.png": stripes(0, 1)})
    source = sources.write(tmp_path, "", {"1_mask.png": encoded(stripes(0, 1), orientation=3)})
    examples, _ = sources.build(source, tmp_path / ".data")
    np.testing.assert_array_equal(examples["1.jpg"]["mask"][..., 0], stripes(1, 0))


def test_yolo_is_drawn_on_the_upright_photo(tmp_path):
    made = plan(tmp_path, "", turned(6) | {"1.txt": "0 0.25 0.125 0.5 0.25"})
    assert boxes(made, 40, 80) == {"1.jpg": [("0", [0, 0, 20, 20])]}


def test_boxes_with_no_stated_size_show_their_frame_if_only_one_holds_them(tmp_path):
    header = "path,label,xmin,ymin,xmax,ymax\n"
    made = plan(tmp_path, "", turned(6) | {"a.csv": header + "1.jpg,cat,50,0,70,10"})
    assert boxes(made, 40, 80) == {"1.jpg": [("cat", [30, 50, 40, 70])]}
    made = plan(tmp_path, "", {"a.csv": header + "1.jpg,cat,0,50,10,70"})
    assert boxes(made, 40, 80) == {"1.jpg": [("cat", [0, 50, 10, 70])]}
    assert "`drawn_on`" in stop(tmp_path, "", {"a.csv": header + "1.jpg,cat,0,0,10,10"})


def test_upright_boxes_under_the_stored_size_are_not_turned(tmp_path):
    contents, expected = coco({"1.jpg": [(1, [0, 50, 10, 20])]}), [("cat", [0, 50, 10, 70])]
    assert "`drawn_on`" in stop(tmp_path, "", turned(6) | {"a.json": contents})
    assert boxes(plan(tmp_path, drawn_on="upright"), 40, 80)["1.jpg"] == expected
    files = {"a.json": contents | {"info": {"contributor": "Label Studio"}}}
    assert boxes(plan(tmp_path, "", files), 40, 80)["1.jpg"] == expected


@pytest.mark.parametrize("stated", [(160, 80), (40, 80), (160, 40)])
def test_another_stated_size_stops_until_size_mismatch_settles_it(tmp_path, stated):
    files = {"1.xml": voc(("cat", [8, 4, 24, 24]), size=stated), "2.xml": voc()}
    message = stop(tmp_path, "1.jpg 2.jpg", files)
    assert f"1.jpg is 80x40, and 1.xml says {stated[0]}x{stated[1]}" in message
    made = plan(tmp_path, size_mismatch="scale")
    assert boxes(made, *stated)["1.jpg"] == [("cat", [8, 4, 24, 24])]
    meta = next(work.fields["meta"] for work in made.work if work.name == "1.jpg")
    assert (meta["original_width"], meta["original_height"]) == stated
    assert boxes(plan(tmp_path, size_mismatch="ignore"))["1.jpg"] == [("cat", [8, 4, 24, 24])]
    assert list(boxes(plan(tmp_path, size_mismatch="drop"))) == ["2.jpg"]

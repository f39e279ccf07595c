"""ImageDecoder, and the crop geometry that it shares with ClipDecoder."""

import io

import numpy as np
import pytest
import simplejpeg
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests import helpers
from tests.reading import ramps
from tfds_ingest import BalancedImages, ImageDecoder, IngestError, collate
from tfds_ingest.reading.crops import Crop

sides = st.integers(1, 90)


def encoded(pixels, kind="JPEG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **{"quality": 95, **options})
    return file.getvalue()


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    source, data_dir = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("data")
    for name, height, kind in [
        ("a/1.jpg", 41, "JPEG"),
        ("a/2.jpg", 600, "JPEG"),
        ("b/3.png", 50, "PNG"),
    ]:
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_bytes(encoded(ramps.ramp(height, 2 * height), kind))
    for file_format in ("tfrecord", "array_record"):
        options = {"name": file_format, "balance": False, "val_ratio": 0}
        helpers.build(BalancedImages, source, data_dir, file_format=file_format, **options)
    return data_dir


@pytest.fixture
def open_batch(data_dir, file_format, reader):
    def with_decoder(decoder):
        name, decoders = f"balanced_images/{file_format}", {"image": decoder}
        data = reader(name, split="train", data_dir=data_dir, decoders=decoders)
        if reader is tfds.load:
            epochs = data.batch(3).repeat().as_numpy_iterator()
            return lambda: next(epochs)["image"]
        return lambda: collate(list(data))["image"]

    return with_decoder


def test_images_of_any_size_batch_as_their_centres(open_batch):
    batch = open_batch(ImageDecoder(32))()
    assert (batch.dtype, batch.shape) == (np.uint8, (3, 32, 32, 3))
    np.testing.assert_allclose([*map(ramps.box_of, batch)], [[0, 1, 0.25, 0.75]] * 3, atol=0.025)


def test_resize_then_views_batch_along_the_long_side(open_batch):
    batch = open_batch(ImageDecoder(30, resize=40, views=3))()
    assert batch.shape == (3, 3, 30, 30, 3)
    boxes = [[1 / 8, 7 / 8, left, left + 3 / 8] for left in (0, 5 / 16, 5 / 8)]
    for views in batch:
        np.testing.assert_allclose([*map(ramps.box_of, views)], boxes, atol=0.025)


@pytest.mark.parametrize(
    ("stored", "resize", "resized"),
    [((375, 500), 256, (256, 341)), ((600, 300), 256, (512, 256)), ((300, 300), (240, 320), None)],
)
def test_resize_is_the_standard_evaluation(stored, resize, resized):
    coarse = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    photo = Image.fromarray(coarse).resize(stored[::-1])
    height, width = resized or resize
    top, left = (height - 224) // 2, (width - 224) // 2
    expected = np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR))
    image = ImageDecoder(224, resize=resize).decode(encoded(np.asarray(photo), "PNG"))
    assert np.abs(image.astype(int) - expected[top:, left:][:224, :224]).mean() < 3


def test_shift_is_a_crop_of_the_padded_image_from_its_file_or_its_pixels():
    pixels = np.random.default_rng(0).integers(1, 256, (8, 8, 3), np.uint8)
    padded = np.pad(pixels, [(2, 2), (2, 2), (0, 0)])
    crops = {padded[y : y + 8, x : x + 8].tobytes() for y in range(5) for x in range(5)}
    decoder, drawn = ImageDecoder(8, shift=2), []
    for stored in (pixels, encoded(pixels, "PNG")):
        rng = np.random.default_rng(0)
        examples = (decoder.random_map({"x": stored}, rng, "x") for _ in range(300))
        drawn.append([example["x"].tobytes() for example in examples])
    assert drawn[0] == drawn[1]
    assert set(drawn[0]) == crops


def test_random_crops_move_by_epoch_and_repeat_with_a_seed(open_batch):
    def run():
        epoch = open_batch(ImageDecoder(32, "random", flip=True, seed=0))
        return np.array([ramps.box_of(image) for _ in range(10) for image in epoch()])

    boxes = run()
    np.testing.assert_array_equal(boxes, run())
    widths = boxes[:, 3] - boxes[:, 2]
    np.testing.assert_allclose(abs(widths), 0.5, atol=0.03)
    assert 7 < (widths < 0).sum() < 23
    assert np.ptp(boxes[::3, 2:].mean(axis=1)) > 0.25


@given(
    sides,
    sides,
    st.tuples(sides, sides),
    st.sampled_from(
        [{"kind": "PNG"}, {}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": 1}]
    ),
)
def test_any_sizes_keep_a_flat_colour(height, width, size, options):
    data = encoded(np.full((height, width, 3), [200, 30, 90], np.uint8), **options)
    image = ImageDecoder(size, scale=(0.1, 1), flip=True, seed=0).decode_example_np(data)
    assert image.shape == (*size, 3)
    assert np.abs(image.astype(int) - [200, 30, 90]).max() <= 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [300, 160, 100, 48])
def test_the_pixels_are_close_to_pillows_antialiased_ones(kind, size):
    random = np.random.default_rng(0)
    colours = Image.fromarray(random.integers(60, 196, (6, 9, 3), np.uint8)).resize((304, 208))
    grain = random.integers(-50, 50, (208, 304, 1))
    data = encoded((np.asarray(colours) + grain).clip(0, 255).astype(np.uint8), kind)
    expected = ImageOps.fit(Image.open(io.BytesIO(data)), (size, size), Image.Resampling.BILINEAR)
    error = ImageDecoder(size).decode_example_np(data).astype(int) - expected
    # The grain would leave an error of over 10 without a filter. JPEG is decoded at reduced size.
    assert np.abs(error).mean() < (4.5 if kind == "JPEG" else 0.6)


def test_a_jpeg_without_huffman_tables_does_not_get_those_of_the_one_before():
    pixels = ramps.ramp(40, 40)
    standard = encoded(pixels)
    bare = standard[: standard.index(b"\xff\xc4")] + standard[standard.index(b"\xff\xda") :]
    files = encoded(pixels, optimize=True), bare
    first, second = (ImageDecoder(30).decode_example_np(data).astype(int) for data in files)
    assert np.abs(first - second).mean() < 3


def test_a_jpeg_with_a_harmless_quirk_is_read():
    clean = encoded(ramps.ramp(40, 40))
    padded = clean[:-2] + bytes(40) + clean[-2:]
    for size in (40, 30, 10):
        images = [ImageDecoder(size).decode_example_np(data) for data in (clean, padded)]
        assert np.abs(images[0].astype(int) - images[1]).mean() < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("share", [0, 0.1, 0.8])
def test_an_image_that_is_cut_short_is_an_error(kind, share):
    data = encoded(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), kind)
    with pytest.raises(IngestError, match="does not decode"):
        ImageDecoder(48).decode_example_np(data[: int(share * len(data))])


@given(
    st.integers(200, 2000),
    st.integers(200, 2000),
    st.sampled_from([(224, 224), (100, 200)]),
    st.lists(st.floats(0, 1, exclude_max=True), min_size=5, max_size=5),
)
def test_a_random_resized_crop_fits_and_keeps_to_its_ranges(height, width, size, draws):
    (box,) = Crop.checked(size, (0.3, 0.8), False, True).boxes(np, height, width, draws)
    assert 0 <= box.top <= height - box.height and 0 <= box.left <= width - box.width
    assert 0.74 < box.width / box.height * size[0] / size[1] < 1.35
    area = box.height * box.width / (height * width)
    assert area < 0.81
    assert area > 0.29 or box.height == height or box.width == width


@pytest.mark.parametrize(
    "options",
    [
        {"size": None},
        {"mode": "uniform"},
        {"scale": (0.9, 0.1)},
        {"resize": 7},
        {"resize": (7, 20)},
        {"resize": 9, "scale": (0.5, 1)},
        {"views": 0},
        {"views": 3, "flip": True},
        {"views": 3, "shift": 1},
        {"shift": -1},
        {"shift": 8},
    ],
)
def test_a_bad_argument_is_refused_by_name(options):
    with pytest.raises(IngestError, match=f"`{next(iter(options))}`"):
        ImageDecoder(**{"size": 8, **options})


@pytest.mark.parametrize(("size", "decoded"), [(500, 800), (400, 400), (150, 200), (32, 100)])
def test_a_large_jpeg_is_decoded_at_the_smallest_scale_that_suffices(monkeypatch, size, decoded):
    heights, decode = [], simplejpeg.decode_jpeg

    def watched(*args, **options):
        heights.append(len(pixels := decode(*args, **options)))
        return pixels

    monkeypatch.setattr(simplejpeg, "decode_jpeg", watched)
    photo = encoded(np.zeros((800, 1200, 3), np.uint8), subsampling="4:4:4")
    assert ImageDecoder(size).decode_example_np(photo).shape == (size, size, 3)
    assert heights == [decoded]

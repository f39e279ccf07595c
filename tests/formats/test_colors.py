"""Colour profiles, HDR and deep pixels come out as true 8-bit sRGB."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from tests import helpers
from tests.formats import lights
from tests.formats.test_images import pixels, png, saved
from tfds_ingest import BalancedImages, ImageFolder, IngestError
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import gamut, images, jpeg

GREEN = (32, 192, 64)
IN_P3 = np.full((16, 16, 3), lights.encoded(GREEN, "p3", "srgb") * 255).round().astype(np.uint8)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_display_p3_is_converted(format):
    data = saved(IN_P3, format, icc_profile=lights.p3_profile(), quality=100)
    assert np.abs(pixels(data) - GREEN).max() <= 15  # Unconverted, red is 59 levels off.
    assert "icc_profile" not in Image.open(io.BytesIO(images.normalize(data).data)).info


@pytest.mark.parametrize("mode", ["P", "RGBA"])
def test_a_profile_applies_to_a_palette_and_under_alpha(mode):
    image = Image.fromarray(IN_P3).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert np.abs(pixels(saved(image, "PNG", icc_profile=lights.p3_profile())) - GREEN).max() <= 4


@pytest.mark.parametrize("profile", [lights.srgb_profile(), b"broken", lights.p3_profile()[:200]])
def test_a_jpeg_whose_profile_is_srgb_or_broken_is_not_encoded_again(profile):
    assert images.normalize(saved(IN_P3, "JPEG", icc_profile=profile)).data == saved(IN_P3, "JPEG")


def test_a_profile_for_other_pixels_is_ignored():
    lab = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    np.testing.assert_array_equal(pixels(saved(IN_P3, "PNG", icc_profile=lab)), IN_P3)


def test_tags_in_place_of_a_profile_are_applied():
    pq = (lights.encoded((200, 50, 40), "bt2020", "pq") * 255).round().astype(np.uint8)
    hdr = png(1, 1, 8, 2, b"\0" + pq.tobytes(), cICP=bytes([9, 16, 0, 1]))
    assert np.abs(pixels(hdr) - (200, 50, 40)).max() <= 5
    tags = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    heif = saved(IN_P3, "HEIF", quality=100, full_range_flag=1, **tags)
    assert np.abs(pixels(heif) - GREEN).max() <= 9


@given(st.tuples(*[st.integers(16, 215)] * 3), st.sampled_from(["pq", "hlg", "srgb"]))
def test_all_but_highlights_come_back_as_they_were(color, transfer):
    deep = (lights.encoded(color, "bt2020", transfer) * 65535).round().astype(np.uint16)
    result = gamut.to_srgb(deep[None, None], 9, lights.TRANSFERS[transfer])
    assert np.abs(result.astype(int) - color).max() <= 1


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_highlights_are_bent_and_not_clipped(transfer):
    greys = np.array([lights.encoded((255,) * 3, "bt2020", transfer, times) for times in (1, 2, 4)])
    deep = (greys[None] * 65535).astype(np.uint16)
    white, brighter, brightest = gamut.to_srgb(deep, 9, lights.TRANSFERS[transfer])[0, :, 0]
    assert 235 < white < brighter < brightest < 255


def deep_png(values, color_type):
    return png(len(values), 1, 16, color_type, b"\0" + np.array(values, ">u2").tobytes())


def rgb_tiff(values, order, compressed):
    strip = np.array(values, f"{order}u2").tobytes()
    strip = zlib.compress(strip) if compressed else strip
    tags = {256: len(values), 257: 1, 258: 16, 259: 8 if compressed else 1, 262: 2, 273: 110}
    tags |= {277: 3, 279: len(strip)}
    entries = [struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items()]
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return b"".join([head, *entries, bytes(4), strip])


TWELVE = [0, 1000, 4095]
IN_RGB = [[value] * 3 for value in TWELVE]
DEEP = {
    "grey": deep_png(TWELVE, 0),
    "rgb": deep_png(IN_RGB, 2),
    "grey and alpha": deep_png([[value, 65535] for value in TWELVE], 4),
    "rgba": deep_png([[*values, 65535] for values in IN_RGB], 6),
    "tiff": saved(np.array([TWELVE], np.uint16), "TIFF"),
    "pgm": b"P5 3 1 65535 " + np.array(TWELVE, ">u2").tobytes(),
    "ppm": b"P6 3 1 65535 " + np.array(IN_RGB, ">u2").tobytes(),
    **{f"tiff {o} {c}": rgb_tiff(IN_RGB, o, c) for o in "<>" for c in (False, True)},
}


@pytest.mark.parametrize("kind", DEEP)
def test_twelve_bits_in_sixteen_stop_until_white_level_is_set(kind):
    for function in (images.check, images.normalize):
        with pytest.raises(IngestError, match=r"only 4,095 .* `white_level`") as stop:
            function(DEEP[kind])
        assert not isinstance(stop.value, BadInput)
    assert pixels(DEEP[kind], white_level=4095).tolist() == [[[0] * 3, [62] * 3, [255] * 3]]
    assert pixels(DEEP[kind], white_level=2000)[0, :, 0].tolist() == [0, 128, 255]
    assert pixels(DEEP[kind], white_level=65535)[0, :, 0].tolist() == [0, 4, 16]


@pytest.mark.parametrize("values", [[0, 0], [257, 2570], [9, 40_000]])
def test_black_or_widened_or_full_sixteen_bits_need_no_option(values):
    assert pixels(deep_png(values, 0))[0, :, 0].tolist() == [round(v / 257) for v in values]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bright", [[30_000, 41_000], [65535] * 300], ids=["hot", "lettering"])
def test_a_few_bright_pixels_do_not_hide_twelve_bits(bright, channels):
    values = [*bright, *range(4096)]
    data = deep_png(values, 0) if channels == 1 else deep_png([[v] * 3 for v in values], 2)
    with pytest.raises(IngestError, match=r"only 4,095 of 65,535, but for a few"):
        images.check(data)
    assert pixels(data, white_level=4095)[0, [0, -2048, -1], 0].tolist() == [255, 128, 255]


def test_a_drawing_in_black_and_white_needs_no_option():
    values = [0] * 3000 + [900, 30_000] + [65535] * 300
    assert pixels(deep_png(values, 0))[0, 2999:3003, 0].tolist() == [0, 4, 117, 255]


def test_white_level_refuses_a_picture_that_it_would_turn_white():
    with pytest.raises(BadInput, match="stored white"):
        images.check(deep_png([100, 20_000, 60_000], 0), white_level=4095)


def test_white_level_settles_32_bits_and_leaves_8_alone():
    for dtype in (np.int32, np.float32, np.uint8):
        data = saved(np.full((2, 2), 100, dtype), "TIFF")
        assert pixels(data, white_level=500)[0, 0, 0] == (100 if dtype is np.uint8 else 51)


@pytest.mark.parametrize("builder", [ImageFolder, BalancedImages])
def test_a_build_names_the_dark_file_and_its_advice_works(tmp_path, builder):
    (tmp_path / "source/a").mkdir(parents=True)
    (tmp_path / "source/a/xray.png").write_bytes(DEEP["grey"])
    with pytest.raises(IngestError, match=r"a/xray\.png has 16-bit"):
        helpers.build(builder, tmp_path / "source", tmp_path / "data", val_ratio=0)
    built = helpers.build(
        builder, tmp_path / "source", tmp_path / "data", val_ratio=0, white_level=4095
    )
    (record,) = helpers.records(built)["train"]
    stored = Image.open(io.BytesIO(record[record.index(b"\x89PNG") :]))
    assert np.asarray(stored)[0, :, 0].tolist() == [0, 62, 255]


@pytest.mark.parametrize(("side", "is_stack"), [(32, True), (28, True), (16, False)])
def test_a_tiff_of_several_pages_is_bad_input_but_one_with_a_thumbnail_is_not(side, is_stack):
    others = [Image.new("L", (side, side), 9)] * 2
    data = saved(Image.new("L", (32, 32), 200), "TIFF", save_all=True, append_images=others)
    if is_stack:
        with pytest.raises(BadInput, match=r"3 pages.*video_folder"):
            images.normalize(data)
    else:
        assert pixels(data).tolist() == [[[200] * 3] * 32] * 32


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("height", [20, 131, 523])
def test_the_small_picture_is_the_whole_picture_at_any_size(format, height):
    coarse = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    photo = Image.fromarray(coarse).resize((height + 70, height))
    data = saved(photo, format, quality=95, subsampling=0)
    expected = np.asarray(photo.resize((16, 16), Image.Resampling.HAMMING), int)
    assert jpeg.is_jpeg(data) == images.check(data).ready
    for function in (images.check, images.normalize):
        small = function(data, with_small=True).small.convert("RGB")
        assert np.abs(small - expected).mean() < 1.5

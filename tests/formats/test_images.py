"""Any still image becomes upright RGB, or is refused with its reason."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from tfds_ingest.errors import BadInput
from tfds_ingest.formats import image_files, images, jpeg

# Four quadrants, so that every flip and turn gives another picture.
COLORS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]], np.uint8)
UPRIGHT = COLORS.repeat(32, axis=0).repeat(48, axis=1)
NOISE = np.random.RandomState(0).randint(0, 256, (64, 96, 3), np.uint8)
# How a camera stores the upright picture under each EXIF orientation.
AS_STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}
pillow_heif.register_heif_opener()


def saved(image, format, **options):
    buffer = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer, format, **options)
    return buffer.getvalue()


def pixels(data, **options):
    picture = images.normalize(data, **options)
    image = Image.open(io.BytesIO(picture.data))
    assert image.mode == "RGB"
    assert image.size == (picture.width, picture.height)
    assert image.getexif().get(0x0112, 1) == 1
    return np.asarray(image).astype(int)


def png(width, height, depth, color_type, rows, **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    named = [kind.encode() + data for kind, data in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in named
    )


JPEG = saved(NOISE, "JPEG")


@pytest.mark.parametrize(
    "data",
    [
        JPEG,
        saved(NOISE, "JPEG", progressive=True),
        saved(NOISE, "JPEG", exif=b"Exif\0\0not really"),
        saved(NOISE, "MPO", save_all=True, append_images=[Image.fromarray(UPRIGHT)]),
        JPEG + b"a trailer that a phone added",
        JPEG[:-2] + bytes(40) + JPEG[-2:],
        JPEG[:20] + b"\xff\xff" + JPEG[20:],
        JPEG[:20] + b"junk" + JPEG[20:],
        JPEG.replace(b"\x00\x3f\x00", b"\x00\x00\x00", 1),
    ],
    ids=["plain", "progressive", "broken exif", "mpo", "trailer", "padded", "fill", "junk", "sos"],
)
def test_upright_rgb_jpeg_is_not_encoded_again(data):
    assert images.check(data)[:3] == (64, 96, True)
    np.testing.assert_array_equal(
        pixels(data, short_side=64, jpeg_quality=50), Image.open(io.BytesIO(data))
    )


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", AS_STORED)
def test_orientation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(AS_STORED[orientation], format, exif=exif.tobytes())
    assert images.check(data)[:2] == (64, 96)
    assert np.abs(pixels(data) - UPRIGHT).mean() < 6
    assert np.abs(pixels(data, short_side=16) - UPRIGHT[::4, ::4]).mean() < 20


@pytest.mark.parametrize(
    ("format", "options"),
    [("PNG", {}), ("BMP", {}), ("TIFF", {}), ("PPM", {}), ("WEBP", {"lossless": True})],
)
def test_lossless_stays_exact_unless_jpeg_is_asked_for(format, options):
    data = saved(NOISE, format, **options)
    np.testing.assert_array_equal(pixels(data), NOISE)
    assert jpeg.is_jpeg(images.normalize(data, jpeg_quality=90).data)


@pytest.mark.parametrize(
    ("format", "options"), [("WEBP", {}), ("HEIF", {}), ("TIFF", {"compression": "jpeg"})]
)
def test_lossy_becomes_jpeg(format, options):
    assert jpeg.is_jpeg(images.normalize(saved(UPRIGHT, format, **options)).data)


def test_animation_gives_its_first_picture():
    for format in ("GIF", "WEBP", "PNG"):
        later = [Image.fromarray(NOISE)]
        data = saved(UPRIGHT, format, save_all=True, append_images=later, lossless=True)
        np.testing.assert_array_equal(pixels(data), UPRIGHT)


WHITE = (255, 255, 255)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (saved(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "TIFF", icc_profile=b"x"), (0, 255, 255)),
        (saved(Image.new("L", (8, 8), 90), "JPEG"), (90, 90, 90)),
        (saved(Image.new("1", (8, 8), 1), "PNG"), WHITE),
        (saved(np.full((8, 8), 100 * 257, np.uint16), "PNG"), (100, 100, 100)),
        (saved(np.full((8, 8), 100 * 257, np.uint16), "TIFF"), (100, 100, 100)),
        (b"P5 1 1 1000 " + (200).to_bytes(2), (51, 51, 51)),
        (saved(np.full((8, 8), 0.4, np.float32), "TIFF"), (102, 102, 102)),
        (saved(Image.new("RGBA", (8, 8), (255, 0, 0, 102)), "PNG"), (255, 153, 153)),
        (saved(Image.new("LA", (8, 8), (0, 0)), "PNG"), WHITE),
        (png(1, 1, 8, 3, b"\0\0", PLTE=b"\x10\x20\x30"), (16, 32, 48)),
        (png(1, 1, 8, 3, b"\0\0", PLTE=b"\x10\x20\x30", tRNS=b"\0"), WHITE),
        (png(1, 1, 1, 0, b"\0\0", tRNS=b"\0\0"), WHITE),
        (png(1, 1, 4, 0, b"\0\x30", tRNS=b"\0\x03"), WHITE),
        (png(1, 1, 16, 0, b"\0\x12\x34", tRNS=b"\x12\x34"), WHITE),
        (png(1, 1, 16, 2, b"\0" + b"\x12\x34" * 3, tRNS=b"\x12\x34" * 3), WHITE),
        (png(1, 1, 16, 2, b"\0" + b"\x34\x12" * 3, tRNS=b"\x12\x34" * 3), (52, 52, 52)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_every_pixel_mode_gives_the_right_rgb(data, expected):
    assert np.abs(pixels(data) - expected).max() <= 1


def test_a_fatal_error_behind_a_quirk_is_not_stored():
    # A segment that runs past the end: Pillow never gets to it, and TensorFlow fails.
    data = JPEG[:20] + b"junk" + JPEG[20:-2] + b"\xff\xe4\x40\x00" + JPEG[-2:]
    assert not images.check(data).ready


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "not an image"),
        (JPEG[:100], "cut short"),
        (JPEG[:-500], "cut short"),
        (JPEG[:-500] + b"\xff\xd9", "cut short"),
        (JPEG[:1500] + JPEG[1000:], "damaged"),
        (JPEG[:20] + b"junk" + JPEG[20:-500], "cut short"),
        (saved(NOISE, "JPEG", progressive=True)[:-500], "cut short"),
        (saved(NOISE[..., 0], "JPEG")[:-500] + b"\xff\xd9", "cut short"),
        (saved(Image.fromarray(NOISE).convert("CMYK"), "JPEG")[:-500] + b"\xff\xd9", "cut short"),
        (saved(NOISE, "PNG")[:-500], "cut short"),
        (flipped(saved(NOISE, "PNG"), 5000), "damaged"),
        (saved(NOISE, "WEBP")[:-500], "cut short"),
        (saved(NOISE, "HEIF")[:-500], "cut short"),
        (saved(np.full((8, 8), 300.5, np.float32), "TIFF"), "brightness is unknown"),
        (png(15_000, 15_000, 8, 0, b""), "200 megapixels"),
        (png(14_000, 14_000, 8, 0, b""), "set `short_side`"),
        (png(90_000, 90_000, 8, 0, b""), "200 megapixels"),
        (JPEG.replace(b"\x08\0\x40\0\x60", b"\x08\xea\x60\xea\x60"), "200 megapixels"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_unusable_bytes_are_bad_input_with_the_reason(data, reason):
    for function in (images.check, images.normalize):
        with pytest.raises(BadInput, match=reason):
            function(data)


SMALL = [saved(NOISE[:16, :24], format) for format in ("JPEG", "PNG", "GIF", "WEBP")]


@given(st.sampled_from(SMALL), st.integers(0, 10**6), st.binary(max_size=4), st.integers(0, 4))
def test_whatever_passes_the_check_can_be_stored(data, at, inserted, removed):
    at %= len(data)
    data = data[:at] + inserted + data[at + removed :]
    try:
        checked = images.check(data)
    except BadInput:
        return
    assert pixels(data).shape == (checked.height, checked.width, 3)


def test_short_side_keeps_the_shape_and_never_enlarges():
    assert images.fit_short_side(720, 1280, 256) == (256, 455)
    assert images.fit_short_side(1280, 720, 256) == (455, 256)
    assert (
        images.fit_short_side(100, 300, 256) == images.fit_short_side(100, 300, None) == (100, 300)
    )


def test_deep_tiffs_are_never_stored_at_the_wrong_brightness():
    wide, negative = io.BytesIO(), io.BytesIO()
    Image.fromarray(np.full((4, 4), 200, np.int32)).save(wide, "TIFF")
    with pytest.raises(BadInput, match="32-bit"):
        images.normalize(wide.getvalue())
    Image.fromarray(np.full((4, 4), 200 * 257, np.uint16)).save(negative, "TIFF")
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    picture = images.normalize(negative.getvalue().replace(black_is_zero, white_is_zero))
    assert Image.open(io.BytesIO(picture.data)).getpixel((0, 0)) == (55, 55, 55)


def test_a_png_with_megabytes_of_metadata_is_read():
    info, buffer = PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_text("history", "edit " * 1_000_000, zip=True)
    Image.fromarray(UPRIGHT).save(buffer, "PNG", pnginfo=info)
    assert images.normalize(buffer.getvalue())[1:3] == UPRIGHT.shape[:2]


@pytest.mark.parametrize("kind", ["tEXt", "gAMA", "tRNS"])
def test_a_wrong_checksum_matters_only_in_a_chunk_that_makes_the_pixels(kind):
    contents = {"tEXt": b"a\0b", "gAMA": b"\0\0\xb1\x8f", "tRNS": b"\0\x09"}[kind]
    data = png(2, 1, 8, 0, b"\0\x09\xc8", **{kind: contents})
    damaged = flipped(data, data.index(kind.encode()) + 4 + len(contents))
    if kind == "tRNS":
        with pytest.raises(BadInput):
            images.normalize(damaged)
    else:
        assert images.decode(damaged).tolist() == [[[9] * 3, [200] * 3]]
        assert images.normalize(damaged) == images.normalize(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_measuring_gives_the_stored_size_and_the_orientation(kind, orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.new("RGB", (30, 20)).save(file, kind, exif=exif)
    file.seek(0)
    stored = images.normalize(file.getvalue())
    assert image_files.measure(file) == (stored.height, stored.width, orientation)

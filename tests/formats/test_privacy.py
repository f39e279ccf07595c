"""Nothing but pixels is stored or exported, whatever else a file holds."""

import io

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from tests import helpers
from tests.formats import lights
from tests.formats.test_images import JPEG, NOISE, saved
from tests.video_folder import clips
from tfds_ingest import BalancedImages, ImageFolder, VideoFolder
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.formats import images, jpeg
from tfds_ingest.images import export as image_export
from tfds_ingest.video_folder import export as video_export

SECRET = b"private-matter"


def segment(marker, contents):
    return bytes([0xFF, marker]) + (len(contents) + 2).to_bytes(2) + contents


def with_secrets(format, orientation=1, **options):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = SECRET.decode(), orientation
    text.add_text("Author", SECRET.decode())
    extras = {"exif": exif.tobytes(), "xmp": SECRET, "comment": SECRET, "pnginfo": text}
    data = saved(options.pop("image", NOISE), format, **extras, **options)
    assert SECRET in data
    return data + SECRET * (format not in ("AVIF", "HEIF"))


@pytest.mark.parametrize("short_side", [None, 32])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF"])
def test_no_format_keeps_its_metadata(format, short_side):
    for orientation in (1, 6):
        data = images.normalize(with_secrets(format, orientation), short_side=short_side).data
        assert SECRET not in data


PLAIN = [
    JPEG,
    saved(NOISE, "JPEG", progressive=True),
    saved(NOISE, "JPEG", restart_marker_rows=1),
    saved(NOISE, "JPEG", keep_rgb=True),
]
# A thumbnail, a second picture or a video holds markers of its own.
extras = st.lists(st.sampled_from([SECRET, b"\xff\xd9", b"\xff\xd8\xff\xda", b"\xff"]), max_size=4)


@given(st.sampled_from(PLAIN), st.sampled_from([*range(0xE0, 0xF0), 0xFE]), extras, st.data())
def test_a_jpeg_loses_any_extra_segment_wherever_it_lies(plain, marker, parts, data):
    extra = b"".join(parts)
    places = [plain.index(b"\xff\xdb"), plain.index(b"\xff\xda"), plain.rindex(b"\xff\xda"), -2]
    at = data.draw(st.sampled_from(places))
    laden = plain[:at] + segment(marker, extra) + plain[at:] + extra
    assert jpeg.strip(laden) == images.normalize(laden).data == plain


def test_a_jpeg_loses_the_thumbnail_in_its_jfif_header():
    header = segment(0xE0, JPEG[6:18] + b"\x05\x01" + SECRET + b"!")
    assert jpeg.strip(JPEG[:2] + header + JPEG[20:]) == JPEG


def held(*folders):
    return b"".join(p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize("builder", [ImageFolder, BalancedImages, VideoFolder])
def test_a_dataset_and_its_export_hold_the_same_pixels_and_nothing_else(tmp_path, builder):
    (tmp_path / "source/a").mkdir(parents=True)
    (tmp_path / "out").mkdir()
    laden = with_secrets("JPEG", icc_profile=lights.srgb_profile())
    (tmp_path / "source/a/1.jpg").write_bytes(laden)
    built = helpers.build(builder, tmp_path / "source", tmp_path / "data", val_ratio=0)
    module = video_export if builder is VideoFolder else image_export
    module.export(StoredDataset(built.data_dir), tmp_path / "out")
    for folder in ("data", "out"):
        assert JPEG in held(tmp_path / folder)
        assert SECRET not in held(tmp_path / folder)


def test_an_export_strips_what_an_earlier_version_stored(tmp_path, monkeypatch):
    laden = with_secrets("JPEG")
    stored = {"image": laden, "video": [laden], "filename": b"a", "label": 0, "num_frames": 1}
    monkeypatch.setattr(
        StoredDataset, "examples", lambda *_: iter([stored | {"height": 1, "width": 1}])
    )
    for name, module in {"image_folder": image_export, "video_folder": video_export}.items():
        (out := tmp_path / name).mkdir()
        module.export(
            StoredDataset(helpers.CHECKOUT / f"tests/stored/data/{name}/default/1.0.0"), out
        )
        assert JPEG in held(out)
        assert SECRET not in held(out)


@pytest.mark.parametrize("options", [{"storage": "jpeg"}, {"storage": "h264", "audio": True}])
def test_a_video_keeps_nothing_of_its_container_or_its_side_data(tmp_path, options):
    def label(stream):
        stream.metadata["handler_name"] = SECRET.decode()
        stream.container.metadata.update(location="+12.3400+056.7800/", title=SECRET.decode())

    path = clips.write_video(tmp_path / "source/a.mov", clips.counting(3), setup=label)
    data = path.read_bytes()
    at = data.index(b"x264 - core")  # In a message of the stream itself.
    path.write_bytes(data[:at] + SECRET + data[at + len(SECRET) :])
    assert b"+056.78" in data
    built = helpers.build(VideoFolder, tmp_path / "source", tmp_path / "data", **options)
    assert SECRET not in held(tmp_path / "data")
    assert b"+056.78" not in held(tmp_path / "data")
    (video,) = clips.stored(built)
    assert clips.numbers(clips.pixels(video)) == [0, 1, 2]
    if options["storage"] == "h264":
        with av.open(io.BytesIO(video["video"])) as container:
            assert not {"location", "title", "creation_time"} & container.metadata.keys()


def test_the_pixels_of_a_stripped_jpeg_are_the_same():
    for options in ({}, {"keep_rgb": True}, {"progressive": True}):
        laden = with_secrets("JPEG", **options)
        before, after = (Image.open(io.BytesIO(data)) for data in (laden, jpeg.strip(laden)))
        np.testing.assert_array_equal(before, after)

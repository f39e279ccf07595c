"""H.264 storage gives an ordinary MP4, with the right times and with sound in step."""

import io
import itertools

import av
import numpy as np
import pytest
from PIL import Image
from tensorflow_datasets.proto import tf_example_pb2

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import IngestError, VideoFolder
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.formats import tfrecord
from tfds_ingest.video_folder import stored
from tfds_ingest.video_folder.export import export

UNEVEN = list(itertools.accumulate([0, *[1, 1, 4, 2, 7, 1, 3] * 4]))
# The codec, rate and layout of the sound, and the second at which the picture starts.
SOUNDS = {
    "a.mp4": ("aac", 16_000, "mono", 0),
    "late.mkv": ("pcm_s16le", 37_800, "5.1", 3),
    "a.avi": ("pcm_s16le", 8_000, "stereo", 0),
    "a.ts": ("aac", 16_000, "mono", 0),
}
WINDOWS = [(0.5, 2.5), (6.5, 8.5)]


def write_with_beeps(path, codec, rate, layout, delay, seconds=10):
    """It beeps for a tenth of a second at each whole second."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 10, {"g": "10", "bf": "0"}, width=32, height=32)
        audio = container.add_stream(codec, rate, layout=layout)
        channels = audio.codec_context.layout.nb_channels
        for tenth in range(10 * (seconds + delay)):
            time = np.arange(rate // 10) / rate
            wave = np.sin(2 * np.pi * 500 * time).astype(np.float32) * 0.3 * (tenth % 10 == 0)
            sound = av.AudioFrame.from_ndarray(np.tile(wave, (channels, 1)), "fltp", layout)
            sound.sample_rate, sound.pts = rate, tenth * rate // 10
            container.mux(audio.encode(sound))
            if tenth >= 10 * delay:
                frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), tenth, np.uint8))
                frame.pts = tenth
                container.mux(video.encode(frame))
        container.mux([*video.encode(), *audio.encode()])


def beeps(example):
    """The seconds at which they start, and the length of the sound."""
    with av.open(io.BytesIO(example["video"])) as container:
        frames = list(container.decode(audio=0))
    rate, wave = frames[0].sample_rate, np.concatenate([f.to_ndarray()[0] for f in frames])
    loud = np.flatnonzero(np.abs(wave) > 0.1)
    return frames[0].time + loud[np.diff(loud, prepend=-rate) > rate / 4] / rate, len(wave) / rate


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("source")
    clips.write_video(root / "uneven.mp4", clips.counting(len(UNEVEN)), rate=30, pts=UNEVEN)
    clips.write_video(root / "one.mp4", clips.counting(1))
    for name, sound in SOUNDS.items():
        write_with_beeps(root / name, *sound)
    write_with_beeps(root / "joined.ts", *SOUNDS["a.ts"], seconds=4)
    (root / "joined.ts").write_bytes((root / "joined.ts").read_bytes() * 3)
    rows = [f"{name},{a},{b}" for name in [*SOUNDS, "joined.ts"] for a, b in WINDOWS]
    rows += ["uneven.mp4,,", "one.mp4,,"]
    (root / "train.csv").write_text("\n".join(["path,start,end", *rows]))
    data_dir = tmp_path_factory.mktemp("data")
    return helpers.build(VideoFolder, root, data_dir, storage="h264", audio=True)


@pytest.fixture(scope="module")
def videos(built):
    by_name = itertools.groupby(clips.stored(built), key=lambda video: video["filename"])
    return {name: list(own) for name, own in by_name}


def test_the_mp4_has_the_real_times_short_groups_and_colour_tags(videos):
    (video,) = videos["uneven.mp4"]
    with av.open(io.BytesIO(video["video"])) as container:
        (stream,) = container.streams
        codec, frames = stream.codec_context, list(container.decode(stream))
        assert (codec.name, codec.pix_fmt, stream.sample_aspect_ratio) == ("h264", "yuv420p", 1)
    np.testing.assert_allclose([frame.time for frame in frames], np.array(UNEVEN) / 30, atol=1e-6)
    np.testing.assert_allclose(video["timestamps"], np.array(UNEVEN) / 30, atol=1e-6)
    assert [number for number, frame in enumerate(frames) if frame.key_frame] == [0, 17]
    tags = {(f.colorspace, f.color_range, f.color_primaries, f.color_trc) for f in frames}
    assert tags == {(6, 1, 1, 1)}
    assert clips.numbers(clips.pixels(video)) == list(range(len(UNEVEN)))


def test_a_video_of_one_frame_lasts_as_long_as_that_frame(videos):
    with av.open(io.BytesIO(videos["one.mp4"][0]["video"])) as container:
        assert (container.duration, len(list(container.decode()))) == (100_000, 1)


@pytest.mark.parametrize("name", [*SOUNDS, "joined.ts"])
def test_the_sound_of_a_segment_is_in_step_with_its_picture(videos, name):
    assert len(videos[name]) == len(WINDOWS)
    for segment in videos[name]:
        starts, length = beeps(segment)
        np.testing.assert_allclose(starts, [0.5, 1.5], atol=0.01)
        assert length == pytest.approx(2, abs=0.13)


def test_videos_without_sound_are_counted(built):
    assert helpers.report(built)["stats"]["videos_without_sound"] == 2


def test_each_clip_of_a_video_has_its_own_sound_and_none_by_default(tmp_path):
    (root := tmp_path / "source").mkdir()
    write_with_beeps(root / "a.mp4", *SOUNDS["a.mp4"], seconds=3)
    options = {"storage": "h264", "clip_seconds": 1.5, "fps": 2}
    first, second = clips.stored(helpers.build(VideoFolder, root, tmp_path, audio=True, **options))
    np.testing.assert_allclose(beeps(first)[0], [0, 1], atol=0.01)
    np.testing.assert_allclose(beeps(second)[0], [0.5], atol=0.01)
    mute, _ = clips.stored(helpers.build(VideoFolder, root, tmp_path, name="mute", **options))
    with av.open(io.BytesIO(mute["video"])) as container:
        assert not container.streams.audio


def test_crf_sets_the_quality_and_0_is_lossless(tmp_path):
    path = clips.write_video(tmp_path / "source/a.mp4", clips.noise(5))
    exact, rough = (
        clips.stored(helpers.build(VideoFolder, path.parent, tmp_path / str(crf), **options))[0]
        for crf in (0, 40)
        for options in [{"storage": "h264", "crf": crf}]
    )
    assert np.array_equal(clips.pixels(exact), clips.pixels({"video": path.read_bytes()}))
    assert len(rough["video"]) < len(exact["video"]) / 3


def test_the_export_holds_jpeg_frames(built, tmp_path):
    (warning,) = export(StoredDataset(built.data_dir), tmp_path)
    assert "sound" in warning
    with (tmp_path / "train/0-shard0.tfrecord").open("rb") as file:
        records = iter(lambda: tfrecord.read_record(file), None)
        parsed = [tf_example_pb2.SequenceExample.FromString(record) for record in records]
    (own,) = (
        p for p in parsed if p.context.feature["filename"].bytes_list.value == [b"uneven.mp4"]
    )
    steps = own.feature_lists.feature_list["video_frames"].feature
    images = [Image.open(io.BytesIO(step.bytes_list.value[0])) for step in steps]
    assert {image.format for image in images} == {"JPEG"}
    assert clips.numbers(map(np.asarray, images)) == list(range(len(UNEVEN)))


def test_stored_bytes_that_do_not_decode_are_an_error_not_a_shorter_export(videos):
    (video,) = videos["uneven.mp4"]
    data = video["video"]
    at = data.index(b"moov") - 200
    for damaged in (data[:-100], data[:at] + bytes(150) + data[at + 150 :]):
        with pytest.raises(IngestError, match=r"uneven\.mp4 does not decode"):
            stored.jpeg_frames(video | {"video": damaged, "filename": b"uneven.mp4"})

"""Sampling by time, and the sound that goes with a clip."""

import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import ClipDecoder, VideoFolder, collate


def wave(seconds):
    """A rising tone, which matches itself at no other time."""
    return 0.5 * np.sin(2 * np.pi * (200 * seconds + 100 * seconds**2))


def write_with_sound(path):
    """Three seconds of picture at 10 frames a second, and two of sound."""
    with av.open(path, "w") as container:
        picture = container.add_stream("libx264", 10, width=32, height=32)
        sound = container.add_stream("pcm_f32le", 44_100, layout="stereo")
        for frame in clips.counting(30):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(picture.encode())
        samples = np.tile(wave(np.arange(88_200) / 44_100).astype(np.float32), (2, 1))
        frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
        frame.sample_rate, frame.pts, frame.time_base = 44_100, 0, Fraction(1, 44_100)
        container.mux([*sound.encode(frame), *sound.encode()])


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    source, data_dir = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("data")
    write_with_sound(source / "ten.mov")
    clips.write_video(source / "thirty.mkv", clips.counting(30), rate=30)
    clips.write_video(source / "gaps.mp4", clips.counting(6), pts=[0, 1, 2, 10, 11, 20])
    for file_format in ("tfrecord", "array_record"):
        options = {"name": file_format, "storage": "h264", "audio": True}
        helpers.build(VideoFolder, source, data_dir, file_format=file_format, **options)
    return data_dir


@pytest.fixture
def read(data_dir, file_format, reader):
    def by_name(decoder):
        name, decoders = f"video_folder/{file_format}", {"video": decoder}
        data = reader(name, split="train", data_dir=data_dir, decoders=decoders)
        examples = tfds.as_numpy(data) if reader is tfds.load else data
        return {e["filename"].decode().partition(".")[0]: e["video"] for e in examples}

    return by_name


def test_fps_gives_equal_durations_at_any_frame_rate(read):
    numbers = {name: clips.numbers(clip) for name, clip in read(ClipDecoder(4, fps=5)).items()}
    assert numbers == {"ten": [11, 13, 15, 17], "thirty": [5, 11, 17, 23], "gaps": [2, 2, 2, 2]}


def test_the_whole_video_by_time_holds_a_frame_while_it_is_on_show(read):
    numbers = {name: clips.numbers(clip) for name, clip in read(ClipDecoder(None, fps=2)).items()}
    assert numbers["ten"] == [0, 5, 10, 15, 20, 25]
    assert numbers["thirty"] == [0, 15]
    assert numbers["gaps"][:5] == [0, 2, 3, 4, 5]


def test_a_clip_longer_than_the_video_holds_the_last_frame(read):
    assert clips.numbers(read(ClipDecoder(4, fps=2))["thirty"]) == [0, 15, 29, 29]


@pytest.mark.parametrize("file_format", ["array_record"])
def test_a_random_clip_by_time_reaches_every_start(read):
    decoder = ClipDecoder(3, mode="random", seed=0, fps=2.5)
    drawn = {tuple(clips.numbers(read(decoder)["thirty"])) for _ in range(40)}
    assert drawn == {(start, start + 12, start + 24) for start in range(6)}


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_the_sound_starts_with_the_first_frame_and_is_zero_where_there_is_none(read, rate):
    videos = read(ClipDecoder(3, size=8, fps=5, audio_rate=rate, views=(6, 2)))
    views, count = videos["ten"], round(0.6 * rate)
    assert (views["audio"].dtype, views["audio"].shape) == (np.float32, (12, count))
    starts = [clips.numbers(frames)[0] for frames in views["frames"]]
    assert starts == [0, 0, 5, 5, 10, 10, 15, 15, 20, 20, 25, 25]
    for start, sound in zip(starts, views["audio"], strict=True):
        seconds = start / 10 + np.arange(count) / rate
        # One sample late would be an error of 0.04 or more at 16 kHz.
        assert np.abs(sound - wave(seconds))[seconds < 1.95].sum() < 0.01 * count
        assert not sound[seconds > 2.1].any()
    np.testing.assert_array_equal(videos["thirty"]["audio"], np.zeros((12, count)))


FORKING = """
import gc, os, signal, sys
import tfds_ingest

gc.disable()
with open(sys.argv[1], "rb") as file:
    data = file.read()
decoder = tfds_ingest.ClipDecoder(3, size=8, fps=5, audio_rate=16_000)
sound = decoder.decode(data)["audio"]
if not os.fork():
    signal.alarm(30)
    gc.collect()
    os._exit(not (decoder.decode(data)["audio"] == sound).all())
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_child_that_is_forked_after_sound_was_read_reads_on(data_dir, tmp_path):
    source = tfds.data_source("video_folder/array_record", split="train", data_dir=data_dir)
    (video,) = [example["video"] for example in source if example["filename"] == b"ten.mov"]
    (tmp_path / "video.mp4").write_bytes(video)
    subprocess.run([sys.executable, "-c", FORKING, tmp_path / "video.mp4"], check=True)


def test_clips_with_sound_batch(data_dir, file_format, reader):
    decoders = {"video": ClipDecoder(4, size=8, fps=3, audio_rate=1000)}
    data = reader(
        f"video_folder/{file_format}", split="train", data_dir=data_dir, decoders=decoders
    )
    if reader is tfds.load:
        batch = next(iter(data.map(lambda example: example["video"]).batch(3)))
    else:
        batch = collate(list(data))["video"]
    assert (batch["frames"].shape, batch["audio"].shape) == ((3, 4, 8, 8, 3), (3, 1333))

"""Which fingerprints are alike."""

import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.splitting.pictures import pan, saved, scene
from tfds_ingest.formats import images
from tfds_ingest.splitting import fingerprints, matching, ties


def of_file(data):
    return fingerprints.of_picture(images.check(data, with_small=True).small)


def clusters(prints):
    return ties.sets(matching.similar(prints))


def test_a_picture_matches_its_copies_in_any_format_and_size_and_no_other():
    original = scene(0, (500, 375))
    turned = Image.Exif()
    turned[0x0112] = 6
    copies = [
        saved(original, quality=95),
        saved(original, quality=30),
        saved(original, "PNG"),
        saved(original, "WEBP"),
        saved(original.resize((203, 151)), quality=70),
        saved(original.resize((224, 224))),
        saved(original.resize((1603, 1201))),
        saved(original.transpose(Image.Transpose.ROTATE_90), exif=turned),
    ]
    others = [saved(scene(seed)) for seed in range(1, 50)]
    assert clusters([*map(of_file, copies + others)]) == [list(range(len(copies)))]


def test_flat_pictures_match_nothing():
    flat = [Image.new("RGB", (40, 30), colour) for colour in ["black"] * 2 + [(200, 90, 30)] * 2]
    assert clusters([*map(fingerprints.of_picture, flat)]) == []


def test_another_colour_or_brightness_or_a_small_object_makes_another_picture():
    def disc(colour, spot=False):
        image = Image.new("RGB", (128, 128))
        ImageDraw.Draw(image).ellipse((10, 20, 90, 110), colour)
        if spot:
            ImageDraw.Draw(image).rectangle((112, 8, 118, 14), "gray")
        return fingerprints.of_picture(image)

    red, green = (255, 0, 0), (0, 130, 0)  # Equally bright.
    prints = [disc(red), disc(green), disc("gray"), disc("white"), disc("white", spot=True)]
    assert clusters(prints) == []


@pytest.mark.parametrize("spread", [3, 8, 60])
def test_the_index_finds_what_comparing_every_pair_finds(spread):
    """A small spread gives the crowds of equal hashes that a fixed camera does."""
    rng = np.random.default_rng(spread)
    base = np.frombuffer(fingerprints.of_picture(scene(1)), np.uint8)
    originals = base + rng.normal(0, spread, (200, 288)) * (np.arange(288) < 256)
    rows = np.concatenate([originals, originals[:100] + rng.normal(0, 1.6, (100, 288))])
    rows = rows.round().clip(0, 255)
    grey = rows[:, :256]
    waves = np.cos(np.pi * np.outer(np.arange(8), np.arange(16) + 0.5) / 16)
    spectra = grey @ np.round(1024 * np.kron(waves, waves)).T
    bits = spectra > np.median(spectra, axis=1, keepdims=True)
    correlation = np.corrcoef(grey)
    expected = {number: {number} for number in range(len(rows))}
    for a, b in itertools.combinations(range(len(rows)), 2):
        if correlation[a, b] > 0.998 and (bits[a] != bits[b]).sum() <= 4:
            expected |= dict.fromkeys(both := expected[a] | expected[b], both)
    found = clusters([row.tobytes() for row in rows.astype(np.uint8)])
    assert len(found) > 20
    assert {*map(frozenset, found)} == {frozenset(s) for s in expected.values() if len(s) > 1}


def of_frames(frames, rate=10):
    sampler = fingerprints.VideoSampler()
    for number, frame in enumerate(frames):
        sampler.add(number / rate, (number + 1) / rate, lambda f=frame: Image.fromarray(f))
    return sampler.fingerprint()


def test_a_video_matches_at_another_size_or_rate_or_with_a_frame_more():
    prints = [
        of_frames(pan(0, 20)),
        of_frames(pan(0, 21)),
        of_frames(pan(0, 20, size=(64, 48))),
        of_frames(pan(0, 50, rate=25), rate=25),
        of_frames(pan(0, 30)),
        of_frames(pan(0, 20)[::-1]),
        of_frames(pan(1, 20)),
        of_frames(pan(0, 1)),
    ]
    assert clusters(prints) == [[0, 1, 2, 3]]


def test_a_video_matches_a_copy_that_lost_its_first_frame():
    frames = pan(0, 100, rate=40)
    assert clusters([of_frames(frames, 40), of_frames(frames[1:], 40)]) == [[0, 1]]


def test_videos_from_a_fixed_camera_differ_by_what_moves_in_them():
    def walk(row):
        frames = np.stack([np.asarray(scene(0, (320, 240)))] * 20)
        for number, frame in enumerate(frames):
            spot = frame[row : row + 20, 12 * number : 12 * number + 20]
            spot -= np.minimum(spot, 25)
        return of_frames(frames)

    assert clusters([walk(20), walk(100), walk(180), walk(100)]) == [[1, 3]]

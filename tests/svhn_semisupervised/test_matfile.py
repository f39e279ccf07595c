"""A file gives the pixels that were saved, or a reason."""

import sys

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from tests.svhn_semisupervised.mats import write_mat
from tfds_ingest.errors import BadInput
from tfds_ingest.svhn_semisupervised import matfile


def read_all(path):
    pixels, digits = matfile.read(str(path))
    return pixels.transpose(0, 3, 2, 1), digits


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("count", [1, 11])
def test_the_saved_pixels_and_digits_are_read(tmp_path, count, compressed):
    images, labels = write_mat(tmp_path / "a.mat", count, compressed=compressed)
    found, digits = read_all(tmp_path / "a.mat")
    np.testing.assert_array_equal(found, images)
    assert digits.tolist() == [0 if label == 10 else label for label in labels]


def test_other_variables_and_label_types_are_read(tmp_path):
    pixels = np.arange(2 * 3072).reshape(32, 32, 3, 2).astype(np.uint8)
    variables = {"comment": "mine", "y": [10.0, 3.0], "X": pixels}
    scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=True)
    found, digits = read_all(tmp_path / "a.mat")
    np.testing.assert_array_equal(found[1], pixels[..., 1])
    assert digits.tolist() == [0, 3]


def test_a_zlib_stream_that_matlab_left_unfinished_is_read(tmp_path):
    path = tmp_path / "a.mat"
    images, _ = write_mat(path, 3)
    data = path.read_bytes()
    length = int.from_bytes(data[132:136], sys.byteorder)
    without_checksum = (length - 4).to_bytes(4, sys.byteorder) + data[136 : 132 + length]
    path.write_bytes(data[:132] + without_checksum + data[136 + length :])
    np.testing.assert_array_equal(read_all(path)[0], images)


@pytest.mark.parametrize(
    ("replaced", "reason"),
    [
        ({"X": np.zeros((28, 28, 3, 5), np.uint8)}, r"holds X \(28, 28, 3, 5\), y \(5, 1\)"),
        ({"X": np.zeros((32, 32, 3, 5))}, "uint8"),
        ({"X": None}, "should hold X"),
        ({"y": None}, "should hold X"),
        ({"y": np.ones((4, 1))}, r"y \(4, 1\)"),
        ({"y": np.arange(5)[:, None]}, "row 0 is 0"),
    ],
)
def test_another_shape_or_range_is_refused(tmp_path, replaced, reason):
    write_mat(tmp_path / "a.mat", 5, **replaced)
    with pytest.raises(BadInput, match=reason):
        read_all(tmp_path / "a.mat")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("mat") / "a.mat"
    images, labels = write_mat(path, 3)
    return path, path.read_bytes(), images, labels


@given(at=st.integers(-80, 300) | st.integers(0, 9000), mask=st.integers(0, 255))
def test_a_cut_or_a_flipped_byte_is_refused_or_harmless(sample, at, mask):
    path, data, images, labels = sample
    damaged = bytearray(data if mask else data[:at])
    if mask:
        damaged[at] ^= mask
    path.write_bytes(damaged)
    try:
        found, digits = read_all(path)
    except BadInput:
        return
    np.testing.assert_array_equal(found, images)
    np.testing.assert_array_equal(digits, labels % 10)

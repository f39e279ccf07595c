"""dequantize gives the publisher's floats, in the caller's own array library."""

import numpy as np
import pytest

import tfds_ingest

BYTES = np.array([[0, 1], [128, 255]], np.uint8)
FLOATS = [[-1.9921875, -1.9765012], [0.0156556, 2.0078125]]


def test_numpy():
    result = tfds_ingest.dequantize(BYTES)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, FLOATS, atol=1e-6)
    assert tfds_ingest.dequantize(0) == FLOATS[0][0]


def test_inside_a_tf_data_pipeline():
    import tensorflow as tf

    result = tf.data.Dataset.from_tensors(BYTES).map(tfds_ingest.dequantize).get_single_element()
    assert result.dtype == tf.float32
    np.testing.assert_allclose(result, FLOATS, atol=1e-6)


def test_pytorch():
    torch = pytest.importorskip("torch")
    result = tfds_ingest.dequantize(torch.from_numpy(BYTES))
    assert result.dtype == torch.float32
    np.testing.assert_allclose(result.numpy(), FLOATS, atol=1e-6)

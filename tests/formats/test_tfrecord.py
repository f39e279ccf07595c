"""TFRecord framing agrees with TensorFlow, and damage is never taken for the end of a file."""

import io
import struct
import tracemalloc

import google_crc32c
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfds_ingest.errors import BadInput
from tfds_ingest.formats import tfrecord

RECORDS = [b"first", b"", b"third record"]
STARTS = [0, 21, 37]  # Each record has 16 bytes of framing.


def framed(records):
    file = io.BytesIO()
    for record in records:
        tfrecord.write_record(file, record)
    return file.getvalue()


def read_all(file):
    return list(tfrecord.read_records(file))


def start_of_record_holding(position):
    return max(start for start in STARTS if start <= position)


def test_tensorflow_writes_the_same_bytes(tmp_path):
    import tensorflow as tf

    path = tmp_path / "a.tfrecord"
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in RECORDS:
            writer.write(record)
    assert path.read_bytes() == framed(RECORDS)
    with tf.io.gfile.GFile(str(path), "rb") as file:  # What epath opens remote paths with.
        assert tfrecord.record_offsets(file) == STARTS
        file.seek(0)
        assert read_all(file) == RECORDS


@given(st.lists(st.binary(max_size=40), max_size=6))
def test_records_read_back_in_order_and_by_offset(records):
    file = io.BytesIO(framed(records))
    assert read_all(file) == records
    assert tfrecord.read_record(file) is None
    file.seek(0)
    for offset, record in reversed(list(zip(tfrecord.record_offsets(file), records, strict=True))):
        file.seek(offset)
        assert tfrecord.read_record(file) == record


@pytest.mark.parametrize("read", [read_all, tfrecord.record_offsets])
def test_every_cut_inside_a_record_names_its_offset(read):
    data = framed(RECORDS)
    for size in sorted(set(range(len(data))) - set(STARTS)):
        with pytest.raises(BadInput, match=f"at byte {start_of_record_holding(size)} is cut short"):
            read(io.BytesIO(data[:size]))


def test_every_flipped_bit_names_its_record():
    data = framed(RECORDS)
    for bit in range(len(data) * 8):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(BadInput, match=f"byte {start_of_record_holding(bit // 8)} is damaged"):
            read_all(io.BytesIO(damaged))


@pytest.mark.parametrize("read", [read_all, tfrecord.record_offsets])
@pytest.mark.parametrize("length", [2**30, 2**64 - 1])
def test_a_wild_length_with_a_good_checksum_allocates_nothing(tmp_path, read, length):
    packed = struct.pack("<Q", length)
    crc = google_crc32c.value(packed)
    masked = ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32
    path = tmp_path / "wild.tfrecord"
    path.write_bytes(packed + struct.pack("<I", masked) + b"short")
    tracemalloc.start()
    try:
        with path.open("rb") as file, pytest.raises(BadInput, match="byte 0 is cut short"):
            read(file)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_large_record_is_read_whole():
    records = [b"x" * (17 << 20), b"after"]
    assert read_all(io.BytesIO(framed(records))) == records

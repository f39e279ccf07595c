"""Records that are read by byte range are those that array_record's own writer was given."""

import itertools
import random

import pytest
from array_record.python.array_record_module import ArrayRecordWriter

from tfds_ingest.formats import array_record


@pytest.mark.parametrize("compression", ["uncompressed", "zstd:3", "brotli:6", "snappy"])
def test_chunks_of_any_size_at_any_place(tmp_path, compression):
    draw = random.Random(0)
    # Some cross several block headers, and the first sizes put a chunk's start all round one.
    for first in range(65536 - 140, 65536 - 80, 3):
        sizes = [first, 0, 1, 200_000, *(draw.randrange(3000) for _ in range(50))]
        records = [draw.randbytes(size) for size in sizes]
        writer = ArrayRecordWriter(path := str(tmp_path / "a"), f"group_size:1,{compression}")
        for record in records:
            writer.write(record)
        writer.close()
        data = (tmp_path / "a").read_bytes()
        bounds = itertools.pairwise(array_record.chunk_bounds(path))
        assert [array_record.records_in(data[a:b], a) for a, b in bounds] == [[r] for r in records]

"""A Parquet shard holds every record, which TFDS's own adapter fails at beyond a hundred."""

import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from tests.helpers import build, read, records
from tests.youtube8m.shards import video, write_shard
from tfds_ingest import Youtube8m


@pytest.mark.parametrize("runner", [None, "FnApiRunner"])
def test_no_record_is_lost(tmp_path, runner):
    ids = [b"%04d" % number for number in range(350)]
    write_shard(tmp_path / "in/train.tfrecord", map(video, ids))
    config = {"beam_options": runner and PipelineOptions([], runner=runner)}
    builder = build(
        Youtube8m, tmp_path / "in", tmp_path / "out", file_format="parquet", download_config=config
    )
    assert sorted(example["id"] for example in read(builder, "train")) == ids
    assert len(records(builder)["train"]) == len(ids)

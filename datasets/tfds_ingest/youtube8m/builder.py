"""The base of youtube8m and youtube8m_frames."""

from typing import Any

import tensorflow_datasets as tfds

from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.youtube8m import layout
from tfds_ingest.youtube8m.encoding import encode_shard

_CITATION = """\
@article{abuelhaija2016youtube8m,
  title   = {YouTube-8M: A Large-Scale Video Classification Benchmark},
  author  = {Abu-El-Haija, Sami and Kothari, Nisarg and Lee, Joonseok and Natsev, Paul and
             Toderici, George and Varadarajan, Balakrishnan and Vijayanarasimhan, Sudheendra},
  journal = {arXiv preprint arXiv:1609.08675},
  year    = {2016}
}
"""


class ShardBuilder(IngestBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Stores ids and labels. A subclass adds the features of its level."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = layout.INSTRUCTIONS
    HOMEPAGE = "https://research.google.com/youtube8m/"
    CITATION = _CITATION

    def features(self) -> dict[str, Any]:
        return {
            "id": tfds.features.Text(doc="The record's id. Anonymous since the 2018 release."),
            "youtube_id": tfds.features.Text(doc="The video's id on YouTube, or empty if unknown."),
            "labels": tfds.features.Sequence(tfds.features.ClassLabel()),
        }

    def accepts(self, name: str) -> bool:
        return layout.accepts(name)

    def is_data(self, name: str) -> bool:
        return layout.is_tfrecord(name)

    encode = staticmethod(encode_shard)

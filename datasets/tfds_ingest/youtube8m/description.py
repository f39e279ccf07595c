"""What both builders say of themselves, and the features that they share."""

from typing import Any

import tensorflow_datasets as tfds

HOMEPAGE = "https://research.google.com/youtube8m/"
CITATION = """\
@article{abuelhaija2016youtube8m,
  title   = {YouTube-8M: A Large-Scale Video Classification Benchmark},
  author  = {Abu-El-Haija, Sami and Kothari, Nisarg and Lee, Joonseok and Natsev, Paul and
             Toderici, George and Varadarajan, Balakrishnan and Vijayanarasimhan, Sudheendra},
  journal = {arXiv preprint arXiv:1609.08675},
  year    = {2016}
}
"""


def shared_features() -> dict[str, Any]:
    return {
        "id": tfds.features.Text(doc="The record's id. Anonymous since the 2018 release."),
        "youtube_id": tfds.features.Text(doc="The video's id on YouTube, or empty if unknown."),
        "labels": tfds.features.Sequence(tfds.features.ClassLabel()),
    }

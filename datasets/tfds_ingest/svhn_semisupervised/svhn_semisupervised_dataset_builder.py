"""The `svhn_semisupervised` builder."""

import collections
import importlib.resources
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.svhn_semisupervised import files, labeled_ids, matfile
from tfds_ingest.svhn_semisupervised.encode import encode_rows, list_work
from tfds_ingest.svhn_semisupervised.options import NUM_DIGITS, SvhnConfig
from tfds_ingest.svhn_semisupervised.splits import divide_train

_DIGITS = [str(digit) for digit in range(NUM_DIGITS)]
_CITATION = """\
@inproceedings{netzer2011reading,
  title = {Reading Digits in Natural Images with Unsupervised Feature Learning},
  author = {Netzer, Yuval and Wang, Tao and Coates, Adam and Bissacco, Alessandro and Wu, Bo and
            Ng, Andrew Y.},
  booktitle = {NIPS Workshop on Deep Learning and Unsupervised Feature Learning},
  year = {2011}
}"""


class SvhnSemisupervised(IngestBuilder):
    """SVHN's cropped digits, with a dev split and an unlabelled pool.

    A label is the digit itself: the files' 10 is 0. In `unlabeled`, `label` is -1.

        tfds-ingest build svhn_semisupervised
        tfds.load("svhn_semisupervised", split="train")
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "First release."}
    BUILDER_CONFIGS = [SvhnConfig(description="Noisy Student's protocol, with 4,000 dev images.")]
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"Optional. Those of {', '.join(files.FILE_NAMES.values())} that the source folder holds "
        "are used, and the others are downloaded."
    )
    DESCRIPTION = (
        "The Street View House Numbers digits, 32x32, split for semi-supervised learning. "
        "For non-commercial use only."
    )
    CITATION = _CITATION
    HOMEPAGE = "http://ufldl.stanford.edu/housenumbers/"
    SUPERVISED_KEYS = ("image", "label")
    COMPRESSIBLE = False
    _NEEDS_SOURCE = False

    @tfds.core.utils.classproperty
    @classmethod
    def CHECKSUMS_FILE(cls) -> str:
        """Not found at import, because only an installed package has this folder."""
        return str(importlib.resources.files("tfds_ingest.checksums") / "svhn_semisupervised.tsv")

    def features(self) -> dict[str, Any]:
        return {
            "image": tfds.features.Image(shape=matfile.IMAGE_SHAPE, encoding_format="png"),
            "label": tfds.features.ClassLabel(names=_DIGITS),
            "true_label": tfds.features.ClassLabel(names=_DIGITS),
            "id": tfds.features.Text(),
        }

    @property
    def _parts(self) -> list[str]:
        return [
            part for part in files.FILE_NAMES if part != "extra" or self.builder_config.use_extra
        ]

    def accepts(self, name: str) -> bool:
        return self.is_data(name) or name == self.builder_config.labeled_ids

    def is_data(self, name: str) -> bool:
        return any(files.base_name(name) == files.FILE_NAMES[part] for part in self._parts)

    def plan(self, source: Source) -> Plan:
        config = self.builder_config
        # Found first, so that a mistyped name costs no download.
        ids_file = (
            None if config.labeled_ids is None else labeled_ids.find(source, config.labeled_ids)
        )
        found = files.open_files(source, self._parts, self.url_infos)
        work: list[Work] = []
        counts = collections.defaultdict[str, Any](int)
        for part, file in found.items():
            if part == "train":
                labeled = None
                if ids_file:
                    labeled = labeled_ids.read(source, ids_file, len(file.digits), config.encoding)
                rows = divide_train(file.digits, config, labeled)
            else:
                rows = {"test" if part == "test" else "unlabeled": np.arange(len(file.digits))}
            for split, numbers in rows.items():
                work += list_work(file, numbers, split)
                counts[split] += np.bincount(file.digits[numbers], minlength=NUM_DIGITS)
        used = {file.name for file in found.values()} | ({ids_file} if ids_file else set())
        unused = sorted(source.files.keys() - used)
        return Plan(
            work=work,
            examples={split: int(own.sum()) for split, own in counts.items()},
            class_counts={
                split: dict(zip(_DIGITS, own.tolist(), strict=True))
                for split, own in counts.items()
                if split != "unlabeled"
            },
            used=len(used),
            unused=len(unused),
            why_unused={"this config does not need it": unused},
            remarks=[
                f"{file.name} is not the official file: its size or SHA-256 differs."
                for file in found.values()
                if file.origin == "unofficial"
            ],
            stats={
                "files": {
                    f.name: {"rows": len(f.digits), "origin": f.origin} for f in found.values()
                },
            },
        )

    encode = staticmethod(encode_rows)

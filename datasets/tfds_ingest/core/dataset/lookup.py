"""Finds a built dataset from the name that a user typed."""

import difflib
import fnmatch

import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core import compat
from tfds_ingest.core.dataset import checksums, manifest
from tfds_ingest.core.dataset.stored import REPORT_FILE
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.files import folders
from tfds_ingest.files.buckets import paths


def find(dataset: str, data_dir: epath.PathLike | None = None) -> epath.Path:
    """The directory of `builder[/config][:version]`, or an error that lists what is built.

    Without a version it is the newest, and without a config the builder's default.
    """
    root = paths.adopt(data_dir or tfds.core.constants.DATA_DIR)
    wanted, _, version = dataset.partition(":")
    name, _, config = wanted.partition("/")
    own = _built(root, [name])
    if own and not config:
        config = compat.default_config_name(root / name) or "default"
    versions = [
        found
        for _, its_config, found in own
        if its_config == config and (not version or _matches(found, version))
    ]
    if not versions:
        remedy = what_is_built(root, dataset) or "Build it, or give --data-dir (`data_dir`)."
        raise IngestError(f"{dataset} is not built in {root}. {remedy}")
    return root / name / config / str(max(versions))


def what_is_built(data_dir: epath.Path, wanted: str) -> str:
    """A sentence that lists any datasets of a data directory, those most like `wanted` first."""
    built = _built(data_dir, [child.name for child in _folders(data_dir)])
    names = {f"{n}/{c}:{v}" if ":" in wanted else f"{n}/{c}" for n, c, v in built}
    alike = difflib.get_close_matches(wanted, names, n=len(names) or 1, cutoff=0)
    return f"It has: {some_of(alike, 20)}." if alike else ""


def _matches(version: tfds.core.Version, wanted: str) -> bool:
    """`wanted` may have wildcards, as in `1.*.*`."""
    return fnmatch.fnmatchcase(str(version), wanted)


def _built(data_dir: epath.Path, builders: list[str]) -> list[tuple[str, str, tfds.core.Version]]:
    """The builder, config and version of each of their datasets that has a file of ours."""
    # In a bucket, files arrive one by one, and are no dataset until the last is there.
    signs = [REPORT_FILE, manifest.FILE, checksums.FILE]
    signs = signs if folders.is_local(data_dir) else [compat.INFO_FILE]
    return [
        (builder, config.name, tfds.core.Version(version.name))
        for builder in builders
        for config in _folders(data_dir / builder)
        for version in _folders(config)
        if tfds.core.Version.is_valid(version.name)
        and any((version / own).exists() for own in signs)
    ]


def _folders(parent: epath.Path) -> list[epath.Path]:
    children = parent.iterdir() if parent.is_dir() and parent.name != "downloads" else ()
    return [child for child in children if not child.name.startswith(".")]

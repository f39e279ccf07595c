"""What a build is asked to make, its source, and the commands that would ask for it again."""

import dataclasses
import json
import os
import shlex
from collections.abc import Mapping
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core import whereabouts
from tfds_ingest.core.api.builder import BuilderParts
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.source import Services, Source, absolute
from tfds_ingest.core.workers.pool import worker_count
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders, scan
from tfds_ingest.formats import text


@dataclasses.dataclass(frozen=True)
class BuildSpec:
    """A builder, and how the user wants it built.

    Attributes:
      download: TFDS's settings: the source as `manual_dir`, the cap, Beam and the shards.
      file_format: The one asked for, if any.
      keep_old_shards: Whether an update leaves the old shards for a job that is reading them.
      ignore_space: Whether to go on when the dataset is not expected to fit.
      allow_shrink: Whether an update may lose over half of the examples.
    """

    builder: BuilderParts
    data_dir: epath.Path
    download: tfds.download.DownloadConfig
    download_dir: epath.PathLike | None = None
    file_format: str | None = None
    keep_old_shards: bool = False
    ignore_space: bool = False
    allow_shrink: bool = False

    def __post_init__(self) -> None:
        if self.download.manual_dir == "":
            raise IngestError("The source folder's name is empty. For the current folder, use `.`.")
        if self.cap is not None and self.cap < 1:
            raise IngestError(
                f"max_examples_per_split accepts 1 or more, but got {self.cap}. "
                "To plan without building, use `tfds-ingest check`."
            )

    @property
    def config(self) -> IngestConfig:
        config: IngestConfig = self.builder.builder_config
        return config

    @property
    def version(self) -> str:
        """The one that the builder's code makes."""
        return str(self.builder.canonical_version)

    @property
    def module(self) -> str | None:
        """Where the builder is defined, unless the tfds-ingest command can name it."""
        # Not by the module's name: `tfds build PATH` imports it under another.
        parents = getattr(self.builder.code_path, "parents", ())
        is_ours = epath.Path(__file__).parent.parent in parents
        return None if is_ours or self.builder._FILE else self.builder.__module__

    @property
    def layouts(self) -> str:
        return str(tfds.core.utils.dedent(self.builder.MANUAL_DOWNLOAD_INSTRUCTIONS))

    @property
    def cap(self) -> int | None:
        cap: int | None = self.download.max_examples_per_split
        return cap

    @property
    def on_beam(self) -> bool:
        return self.download.beam_options is not None or self.download.beam_runner is not None

    @property
    def dataset_name(self) -> str:
        return f"{self.builder.name}/{self.config.name}"

    @property
    def dataset_dir(self) -> epath.Path:
        return self.data_dir / self.dataset_name / self.version

    def format_to_build(self, stored: str | None) -> str:
        """The file format that was asked for, or else that of the dataset which is replaced."""
        if self.file_format == "parquet":
            raise IngestError(
                "Parquet cannot be built, since `tfds.data_source` reads overlapping slices of it. "
                "Set the file format to tfrecord or array_record."
            )
        return self.file_format or ("array_record" if stored == "array_record" else "tfrecord")

    def compresses(self, file_format: str | None) -> bool:
        return self.builder.COMPRESSIBLE and file_format == "array_record"

    def find_root(self, stored: Mapping[str, Any] | None) -> epath.Path | None:
        """The source that was given, else TFDS's default `manual_dir`, else None.

        All datasets share that default folder. So it does not stand in for the source of a dataset,
        with the metadata `stored`, unless that is known to have been built from it.
        """
        if self.download.manual_dir is not None:
            root = absolute(self.download.manual_dir)
            if root.exists():
                return root
            raise IngestError(f"The source {root} does not exist.\n{self.layouts}")
        if stored is not None and not stored.get("default_source"):
            return None
        root = epath.Path(self.download_dir or self.data_dir / "downloads") / "manual"
        return absolute(root) if root.is_dir() and any(root.iterdir()) else None

    def open_source(self, root: epath.Path | None, services: Services) -> Source:
        """Lists the source, without the data directory if that lies inside it."""
        builder, config = self.builder, self.config
        # TFDS's default folder may hold the archives of other datasets.
        is_shared = self.download.manual_dir is None and not builder._NEEDS_SOURCE
        archives = bool(config.archives) if is_shared else config.archives
        codec = config.encoding and text.find_encoding(config.encoding).codec_info.name
        rules = scan.Rules(builder.accepts, builder.is_data, archives, codec)
        own = self.data_dir, self.data_dir / builder.name
        skip = {folders.real_path(os.fspath(folder)) for folder in own}
        source = Source(root, rules, services._replace(skip=skip, threads=worker_count()))
        if not source.files and builder._NEEDS_SOURCE:
            raise IngestError(
                f"Found nothing for {builder.name} to read. {source.describe()}\n{self.layouts}"
            )
        return source

    def update_command(self, root: epath.Path | None, stored_options: Mapping[str, Any]) -> str:
        """The command that replaces the stored dataset by what this spec asks for."""
        builder, config = self.builder, self.config
        values, name = config.as_json(), builder._FILE or builder.name
        options = {k: value for k, value in values.items() if value != stored_options.get(k, value)}
        if config.name in builder.builder_configs and not options:
            name = f"{name}/{config.name}"
        else:
            is_built_in = config.name in builder.builder_configs
            options = {"name": config.name} | ({} if is_built_in else config.departures()) | options
        flags = {"file_format": self.file_format, "max_examples_per_split": self.cap}
        source = os.fspath(root or "") or whereabouts.recall(self.dataset_dir.parent)
        source = source or ("SOURCE" if builder._NEEDS_SOURCE else None)
        return update_command(name, self.module, source, self.data_dir, options, flags)


def update_command(
    name: str,
    module: str | None,
    source: str | None,
    data_dir: epath.Path,
    options: Mapping[str, Any],
    flags: Mapping[str, Any],
) -> str:
    """Our command or, for a builder that `module` defines, the stock one. Quoted for a shell."""
    flags = {"data_dir": os.fspath(data_dir), **flags}
    if module is None:
        words = ["tfds-ingest", "build", name, *filter(None, [source]), "--update"]
        given = {**options, **{flag: value for flag, value in flags.items() if value}}
        words += [_flag(flag.replace("_", "-"), value) for flag, value in given.items()]
    else:
        words = ["tfds", "build", name, "--imports", module]
        flags |= {"manual_dir": source, "config": options}
        flags["download_config"] = {"download_mode": "reuse_cache_if_exists"}
        words += [_flag(flag, value) for flag, value in flags.items() if value]
    return shlex.join(words)


def _flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={value if isinstance(value, str) else json.dumps(value)}"

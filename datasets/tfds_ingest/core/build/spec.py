"""What a build is asked to make, as plain data, and the commands that would ask for it again."""

import dataclasses
import json
import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that a builder supplies. IngestBuilder's docstrings describe each part.

    Attributes:
      module: Where the builder is defined, unless the tfds-ingest command knows it.
      version: The one that its code builds.
      user_code: A digest of any function that an option names.
    """

    name: str
    module: str | None
    version: str
    config: IngestConfig
    config_is_built_in: bool
    features: Callable[[], Mapping[str, Any]]
    accepts: Callable[[str], bool]
    is_data: Callable[[str], bool]
    plan: Callable[[Source], Plan]
    encode: Callable[..., Any]
    user_code: Callable[[], str]
    layouts: str
    needs_source: bool
    reuses_records: bool
    few_stand_for_all: bool
    compressible: bool

    def compresses(self, file_format: str | None) -> bool:
        return self.compressible and file_format in ("array_record", "parquet")


@dataclasses.dataclass(frozen=True)
class BuildSpec:
    """A recipe, and how the user wants it built.

    Attributes:
      download: TFDS's settings: the source as `manual_dir`, the cap, Beam and the shards.
      file_format: The one asked for, if any.
      keep_old_shards: Whether an update leaves the old shards for a job that is reading them.
      ignore_space: Whether to go on when the dataset is not expected to fit.
    """

    recipe: Recipe
    data_dir: epath.Path
    download: tfds.download.DownloadConfig
    download_dir: epath.PathLike | None = None
    file_format: str | None = None
    keep_old_shards: bool = False
    ignore_space: bool = False

    def __post_init__(self) -> None:
        if self.download.manual_dir == "":
            raise IngestError("The source folder's name is empty. For the current folder, use `.`.")
        if self.cap is not None and self.cap < 1:
            raise IngestError(
                f"max_examples_per_split accepts 1 or more, but got {self.cap}. "
                "To plan without building, use `tfds-ingest check`."
            )

    @property
    def cap(self) -> int | None:
        cap: int | None = self.download.max_examples_per_split
        return cap

    @property
    def on_beam(self) -> bool:
        return self.download.beam_options is not None or self.download.beam_runner is not None

    @property
    def dataset_name(self) -> str:
        return f"{self.recipe.name}/{self.recipe.config.name}"

    @property
    def dataset_dir(self) -> epath.Path:
        return self.data_dir / self.dataset_name / self.recipe.version

    def update_command(self, source: str | None, stored_options: Mapping[str, Any]) -> str:
        """The command that replaces the stored dataset by what this spec asks for."""
        recipe, config = self.recipe, self.recipe.config
        departures = config.departures()
        options = {
            name: value
            for name, value in config.as_json().items()
            if name in departures or value != stored_options.get(name, value)
        }
        name, options = recipe.name, {"name": config.name} | options
        if recipe.config_is_built_in:
            name, options = f"{name}/{config.name}", {}
        flags = {"file_format": self.file_format, "max_examples_per_split": self.cap}
        source = source or ("SOURCE" if recipe.needs_source else None)
        return update_command(name, recipe.module, source, self.data_dir, options, flags)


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

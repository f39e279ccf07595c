"""The base class of every builder, and the life of a dataset: reuse, refuse, build or update."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core import compat, messages, progress, termination, whereabouts
from tfds_ingest.core.api.builder import BuilderParts
from tfds_ingest.core.api.features import have_lost_names, name_classes
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.build import space
from tfds_ingest.core.build.bucket_workspace import workspace_of
from tfds_ingest.core.build.run import Build
from tfds_ingest.core.build.survey import survey
from tfds_ingest.core.build.workspace import Workspace
from tfds_ingest.core.dataset import checksums, staleness
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.paths import Paths, require_found
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.errors import IngestError

_Mode = tfds.download.GenerateMode
RESET_ADVICE = "An update keeps the stored options, unless it is given --reset-options."


class WrongFileFormat(IngestError, NotImplementedError):
    """The reader cannot read this file format. TFDS raises the second class for that."""


class IngestBuilder(BuilderParts, skip_registration=True):  # type: ignore[call-arg]
    """A TFDS builder made of three things: `features`, `plan` and `encode`.

    In return it is parallel, skips and reports bad inputs, resumes, refuses to pass off old data
    as new, updates safely and runs on Apache Beam. `BuilderParts` describes each part.
    """

    def __init__(self, *, config: Any = None, **kwargs: Any) -> None:
        self._given: frozenset[str] = getattr(config, "given", frozenset())
        if isinstance(config, IngestConfig) and config.name in self.builder_configs:
            built_in = self.builder_configs[config.name]
            if config.as_json() != built_in.as_json():
                raise IngestError(
                    f"`{config.name}` is a built-in config, so setting an option needs a name of "
                    'your own: add `--name mine`, or "name": "mine" to the config.'
                )
            config = built_in
        super().__init__(config=config, **kwargs)

    def download_and_prepare(
        self,
        *,
        download_dir: epath.PathLike | None = None,
        download_config: tfds.download.DownloadConfig | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        keep_old_shards: bool = False,
        ignore_space: bool = False,
        allow_shrink: bool = False,
        reset_options: bool = False,
        **kwargs: Any,
    ) -> None:
        """Builds the dataset, or reuses it if nothing has changed, or refuses.

        With `download_mode` REUSE_CACHE_IF_EXISTS it builds beside the old one and swaps.

        Args:
          keep_old_shards: Lets a job that is reading the old dataset read it to its end.
          ignore_space: Goes on even if the dataset is not expected to fit on the disk.
          allow_shrink: Goes on even if an update would lose over half of the examples.
          reset_options: Has an update take the defaults, not the stored options, for those that
            the config was not given.
        """
        if compat.is_mocked():
            return
        download = download_config or tfds.download.DownloadConfig()
        self.reopen()
        if download.download_mode == _Mode.UPDATE_DATASET_INFO:
            with checksums.following_edits(self.data_path):
                super().download_and_prepare(download_config=download)
            return
        is_update = download.download_mode.overwrite_dataset
        asked = tfds.core.FileFormat.from_value(file_format) if file_format else self.asked_format
        settings = {
            "download_dir": download_dir,
            "file_format": asked.value if asked else None,
            "keep_old_shards": keep_old_shards or _is_set("TFDS_INGEST_KEEP_OLD_SHARDS"),
            "ignore_space": ignore_space or _is_set("TFDS_INGEST_IGNORE_SPACE"),
            "allow_shrink": allow_shrink or _is_set("TFDS_INGEST_ALLOW_SHRINK"),
        }
        spec = self.build_spec(download, **settings)
        workspace = workspace_of(spec.dataset_dir)
        if is_update or self._needs_building(spec):
            with termination.raising(), space.explaining_full_disk(spec), workspace.held():
                self.reopen()  # Another build may have just made it.
                if is_update or self._needs_building(spec):
                    existing = Existing(self.data_path)
                    if is_update:
                        is_reset = reset_options or _is_set("TFDS_INGEST_RESET_OPTIONS")
                        self._choose_options(spec, existing, is_reset)
                    self._build(self.build_spec(download, **settings), workspace, existing, kwargs)
                    return
        existing = Existing(self.data_path)
        stored = existing.options_for(self.builder_config, Paths(None))
        former = self.builder_config.FORMER_DEFAULTS
        self._use_options(self._not_given({k: v for k, v in former.items() if stored.get(k) == v}))
        if staleness.require_current(spec, existing, lambda: survey(spec).source):
            workspace.discard_if_idle()
        progress.say(messages.reused(spec, existing))

    def as_dataset(self, *args: Any, **kwargs: Any) -> Any:
        self._require_readable()
        return super().as_dataset(*args, **kwargs)

    def as_data_source(self, split: Any = None, **kwargs: Any) -> Any:
        if compat.is_mocked():
            return super().as_data_source(split=split, **kwargs)
        self._require_readable()
        formats = {found.value for found in self.info.available_file_formats()}
        is_whole = all(part is None or str(part) in self.info.splits for part in _flat(split))
        if "array_record" not in formats and not ("parquet" in formats and is_whole):
            existing = Existing(self.data_path)
            cap = existing.metadata.get("max_examples_per_split")
            download = tfds.download.DownloadConfig(max_examples_per_split=cap)
            spec = self.build_spec(download, file_format="array_record")
            why = "ignores a slice of Parquet" if "parquet" in formats else "cannot read TFRecord"
            raise WrongFileFormat(
                f"tfds.data_source {why} files, which {self.info.full_name} is stored in. Use "
                "tfds.load, or change the format to array_record:\n"
                f"  {spec.update_command(None, {})}"
            )
        found = super().as_data_source(split=split, **kwargs)
        for data_source in _flat(found):  # An update through this builder must not rename classes.
            data_source.dataset_info = compat.snapshot(self.info)
        return found

    def build_spec(self, download: tfds.download.DownloadConfig, **settings: Any) -> BuildSpec:
        """This builder with the user's wishes, as the steps of a build take them."""
        return BuildSpec(self, self.data_dir_root, download, **settings)

    def is_prepared(self) -> bool:
        """False also for an outdated version, so that `tfds.load` lets a source rebuild it."""
        return self.is_built and not self._is_outdated

    @property
    def _is_outdated(self) -> bool:
        is_older = self.version < self.canonical_version
        return is_older and self.version not in self.versions and not self.is_pinned

    def _needs_building(self, spec: BuildSpec) -> bool:
        if not self._is_outdated:
            return not self.is_built
        root = spec.find_root(Existing(self.data_path).metadata)
        return root is not None or not self._NEEDS_SOURCE or not self.is_built

    def _choose_options(self, spec: BuildSpec, existing: Existing, is_reset: bool) -> None:
        """An update keeps each stored option that it is not given, and says which change."""
        if not existing.names:
            return
        config, paths = self.builder_config, Paths(spec.find_root(existing.metadata))
        built_in = self.builder_configs.get(config.name)
        stored = existing.options_for(config, paths)
        if is_reset:
            config = built_in or config
        elif existing.options is None and not built_in:
            raise IngestError(
                f"The options of {existing.directory} are lost with its damaged files. Give them "
                "again, with --reset-options (or TFDS_INGEST_RESET_OPTIONS=1)."
            )
        kept = {} if is_reset else self._not_given(stored)
        require_found(kept)
        self.use_config(config)
        self._use_options(kept)
        if changes := staleness.option_changes(self.builder_config, stored, paths):
            progress.say("\n  ".join(["This update changes the options:", *changes]))

    def _not_given(self, options: dict[str, Any]) -> dict[str, Any]:
        config = self.builder_config
        given = self._given | config.given | config.departures().keys()
        return {name: value for name, value in options.items() if name not in given}

    def _use_options(self, options: dict[str, Any]) -> None:
        config = self.builder_config
        if any(value != getattr(config, name) for name, value in options.items()):
            try:
                merged = dataclasses.replace(config, **options)
            except IngestError as error:
                raise IngestError(f"{error} {RESET_ADVICE}") from error
            merged.given = config.given
            self.use_config(merged)

    def _build(
        self, spec: BuildSpec, workspace: Workspace, existing: Existing, kwargs: dict[str, Any]
    ) -> None:
        is_update = spec.download.download_mode.overwrite_dataset
        if self.version > self.canonical_version or (
            self.is_pinned and self.version != self.canonical_version
        ):
            raise IngestError(
                f"{self.info.full_name} cannot be built: this code builds {spec.version}. "
                "Ask for no version, and use a release at least as new as the dataset."
            )
        replaces = is_update and bool(existing.names)
        root = spec.find_root(existing.metadata if replaces else None)
        if root is None and not replaces:
            root = self.default_manual_dir(spec.download_dir, spec.download)
        if root is None and self._NEEDS_SOURCE:
            if replaces:
                raise IngestError("An update needs the source. Give it as `manual_dir` (SOURCE).")
            raise IngestError(f"{spec.layouts}\n{messages.not_built(spec)}")
        is_moved = existing.directory != spec.dataset_dir
        try:
            with contextlib.closing(Build(spec, root, workspace, existing)) as self._current:
                self.prepare_in(
                    workspace.staged,
                    download_dir=spec.download_dir or workspace.downloads,
                    download_config=spec.download.replace(
                        try_download_gcs=False, nondeterministic_order=False
                    ),
                    file_format=self._current.file_format,
                    **kwargs,
                )
            self._current.seal(workspace.staged)
            workspace.publish(existing.shard_names if spec.keep_old_shards and not is_moved else ())
        finally:
            build = self.__dict__.pop("_current", None)
            self.reopen()
        whereabouts.remember(spec.dataset_dir.parent, root)
        progress.say(messages.built(spec, build, existing))

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features.FeaturesDict(self.features())
        if compat.is_mocked():  # No plan will name the classes.
            name_classes(features, [str(number) for number in range(10)])
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            features=features,
            supervised_keys=self.SUPERVISED_KEYS,
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        self._current.encode(dl_manager.download)
        self.use_features(self._current.features)
        self.info.metadata.update(self._current.metadata)
        return {split: self._generate_examples(split) for split in self._current.splits}

    def _generate_examples(self, split: str) -> Iterator[tuple[Work, Encoded]]:
        """Each work item, with where the records lie that the workers have made of it."""
        return iter(self._current.splits[split].outcomes)

    def _write_splits(self, generators: dict[str, Any]) -> list[tfds.core.SplitInfo]:
        return self._current.write(self.data_path)

    def _require_readable(self) -> None:
        if compat.is_mocked():
            return
        if not self.is_built:
            raise IngestError(messages.not_built(self.build_spec(tfds.download.DownloadConfig())))
        if self.unreadable or have_lost_names(self.info.features):
            why = self.unreadable[:200] or "its class names are lost"
            name = f"{self.name}/{self.builder_config.name}"
            raise IngestError(
                f"The dataset in {self.data_dir} is damaged ({why}). "
                f"`tfds-ingest verify {name}` lists the damage, and the command that mends it."
            )


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")


def _flat(tree: Any) -> list[Any]:
    if isinstance(tree, dict | list | tuple):
        return [
            leaf
            for branch in (tree.values() if isinstance(tree, dict) else tree)
            for leaf in _flat(branch)
        ]
    return [tree]

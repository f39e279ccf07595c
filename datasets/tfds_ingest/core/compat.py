"""Every name that TFDS keeps private and that this package relies on.

tests/core/test_compat.py fails when TFDS changes one, and setup.py bounds its version.
"""

import abc
import contextlib
import functools
import os
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import dataset_builder, utils
from tensorflow_datasets.core.utils import file_utils, tqdm_utils

from tfds_ingest.errors import IngestError, raise_any_fault
from tfds_ingest.files import folders
from tfds_ingest.files.buckets import paths
from tfds_ingest.files.buckets.commit import read_committed

INFO_FILE = "dataset_info.json"


class StagingBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder that opens the newest version on disk, and can be prepared beside it.

    Attributes:
      CHECKSUMS_FILE: The URLs that the builder downloads, with their sizes and checksums.
      asked_format: The file format that it was made with, which the stored data may not have.
      is_pinned: Whether it was made with a version.
      unreadable: Why TFDS could not read the description of the stored dataset, if so.
    """

    CHECKSUMS_FILE: ClassVar[epath.PathLike | None] = None

    def __init__(self, *, file_format: Any = None, **kwargs: Any) -> None:
        self.asked_format = file_format and tfds.core.FileFormat.from_value(file_format)
        self.is_pinned = kwargs.get("version") is not None
        # As text, so that TFDS makes its paths anew, of the kind that `adopt` has set up.
        data_dir = paths.adopt(kwargs.get("data_dir") or tfds.core.constants.DATA_DIR)
        if kwargs.get("data_dir") and not folders.is_local(data_dir):
            kwargs["data_dir"] = os.fspath(data_dir)
        self._is_opening = True
        super().__init__(**kwargs)
        self._is_opening = False
        # `tfds build --num-processes` pickles the builder as this state.
        self._original_state["file_format"] = file_format
        if self.builder_config in self.BUILDER_CONFIGS:
            self._original_state["config"] = self.builder_config.name
        self.reopen()

    @abc.abstractmethod
    def _write_splits(self, generators: dict[str, Any]) -> list[tfds.core.SplitInfo]:
        """Takes the place of TFDS's writer, for what `_split_generators` returned."""

    @property
    def is_built(self) -> bool:
        return bool((self.data_path / INFO_FILE).exists())

    def reopen(self) -> None:
        """Looks again at what is on disk, and makes `info` that, in place for those who hold it."""
        self._version = self._pick_version(self._original_state["version"])
        self._data_dir_root, self._data_dir = self._build_data_dir(self._data_dir_given)
        self.unreadable = ""
        if self.is_built:
            try:
                read_committed(self.data_path, self._read_info)
                self.info.update_data_dir(self.data_dir)
                return
            except Exception as error:  # TFDS raises many types for a file that it cannot parse.
                raise_any_fault(error)
                self.unreadable = str(error) or type(error).__name__
        self._reset_info(with_features=True)
        self.info.set_file_format(self.asked_format)

    def use_config(self, config: tfds.core.BuilderConfig) -> None:
        self._builder_config = config
        if config.name not in self.builder_configs:
            self._original_state["config"] = config

    def prepare_in(self, directory: epath.Path, **kwargs: Any) -> None:
        """Runs TFDS's `download_and_prepare` for the current version, two folders below its own."""
        self._version, self._data_dir = self.canonical_version, os.fspath(directory)
        self._reset_info(with_features=True)
        super().download_and_prepare(**kwargs)

    def default_manual_dir(self, download_dir: Any, config: Any) -> epath.Path | None:
        """As TFDS's download manager gives it, which DatasetBuilderTestCase relies on."""
        with contextlib.suppress(AssertionError):  # Its way to say that it is absent or empty.
            return epath.Path(self._make_download_manager(download_dir, config).manual_dir)
        return None

    def use_features(self, features: tfds.features.FeaturesDict) -> None:
        self.info._features = features

    @property
    def _data_dir_given(self) -> str | None:
        given: str | None = self._original_state["data_dir"]
        return given

    def _read_info(self, folder: epath.Path) -> None:
        self._reset_info(with_features=False)
        self.info.read_from_directory(os.fspath(folder))
        self.info.metadata.keys()  # Loads it: `get` and `in` do not.
        self.info.features.keys()

    def _reset_info(self, *, with_features: bool) -> None:
        """A stored dataset has features of its own, which TFDS reads only if `info` has none."""
        state = self.info.__dict__
        state.clear()
        state.update(vars(self._info()))
        self.__dict__.pop("_example_specs", None)
        if not with_features:
            self.info._features = None

    def _build_data_dir(self, given_data_dir: str | None) -> tuple[str, str]:
        root, directory = super()._build_data_dir(given_data_dir)
        # TFDS's __init__ would read the dataset, and fail on one that an update could mend.
        return root, os.path.join(directory, "unread") if self._is_opening else directory

    def _pick_version(self, requested_version: Any) -> tfds.core.Version:
        """The newest version on disk that was asked for. If there is none, the current one."""
        wanted = None if requested_version == "experimental_latest" else requested_version
        stored = [
            version
            for data_dir in file_utils.list_data_dirs(given_data_dir=self._data_dir_given)
            for version in stored_versions(
                epath.Path(data_dir, self.name, self.builder_config.name)
            )
        ]
        for version in [*sorted(stored, reverse=True), self.canonical_version]:
            if wanted is None or version.match(str(wanted)):
                return version
        raise IngestError(
            f"Version {wanted} of {self.name}/{self.builder_config.name} is not on disk, and only "
            f"{self.canonical_version} can be built. Leave the version out."
        )

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        if isinstance(builder_config, tfds.core.BuilderConfig):
            return builder_config  # TFDS would log a warning that it is not a built-in one.
        return super()._create_builder_config(builder_config, version)

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[tfds.core.SplitInfo]:
        return self._write_splits(self._split_generators(dl_manager))

    @utils.classproperty
    @classmethod
    def _checksums_path(cls) -> epath.Path | None:
        if cls.CHECKSUMS_FILE:
            return epath.Path(cls.CHECKSUMS_FILE)
        return cls.code_path and cls.code_path.parent / "checksums.tsv"

    @classmethod
    def _get_pkg_dir_path(cls) -> epath.Path:
        """TFDS's own fails for a builder in a file that is in no package."""
        return super()._get_pkg_dir_path() if "." in cls.__module__ else cls.code_path.parent

    def _log_download_bytes(self) -> None:
        """Silent: TFDS would name the staging folder."""

    def _log_download_done(self) -> None:
        """Silent, for the same reason."""


def stored_versions(config_dir: epath.Path) -> list[tfds.core.Version]:
    """The versions that a config's folder holds, oldest first."""
    children = config_dir.iterdir() if config_dir.is_dir() else ()
    if folders.is_local(config_dir):
        found = [path.name for path in children if not path.is_dir() or any(path.iterdir())]
    else:  # Files arrive one by one, and are no dataset until the last is there.
        found = [path.name for path in children if (path / INFO_FILE).exists()]
    return sorted(map(tfds.core.Version, filter(tfds.core.Version.is_valid, found)))


def default_config_name(builder_dir: epath.Path) -> str | None:
    name: str | None = dataset_builder.load_default_config_name(builder_dir)
    return name


def has_lost_names(label: tfds.features.ClassLabel) -> bool:
    """Whether its file of names has too few or too many. TFDS swallows the error for that."""
    return label._int2str is not None and len(label._int2str) != label.num_classes


def snapshot(info: tfds.core.DatasetInfo) -> tfds.core.DatasetInfo:
    """A copy that a later `reopen` of its builder leaves as it is."""
    copy = object.__new__(type(info))
    vars(copy).update(vars(info))
    return copy


def is_mocked() -> bool:
    """Whether `tfds.testing.mock_data` is in force. It replaces only the base class's methods."""
    return bool(tfds.core.DatasetBuilder.download_and_prepare.__module__.endswith(".mocking"))


def shows_progress() -> bool:
    """False after `tfds.disable_progress_bar()`."""
    return bool(tqdm_utils._active)


@contextlib.contextmanager
def stock_bars(*, shown: bool) -> Iterator[None]:
    """Hides TFDS's own progress bars, such as that of a download, unless `shown`."""
    with utils.temporary_assignment(tqdm_utils, "_active", shown and shows_progress()):
        yield


_uncached_decoders: weakref.WeakSet[tfds.decode.Decoder] = weakref.WeakSet()


def never_cache_output_of(decoder: tfds.decode.Decoder) -> None:
    """Turns TFDS's automatic cache off for any read that uses this decoder, and for no other.

    TFDS caches a dataset that is under 250 MiB as stored, but it does so after decoding. That would
    repeat the first epoch's random clips for ever, and a decoded clip can be a hundred times its
    stored size. A custom config is read without our builder, so there is no method to override.
    """
    _watch_decoders()
    _uncached_decoders.add(decoder)


@functools.cache
def _watch_decoders() -> None:
    stock = tfds.core.DatasetBuilder._build_single_dataset

    @functools.wraps(stock)
    def build_single_dataset(self: Any, *args: Any, **kwargs: Any) -> Any:
        decoders = getattr(kwargs.get("decoders"), "decoders", kwargs.get("decoders"))
        if isinstance(decoders, dict) and any(
            isinstance(decoder, tfds.decode.Decoder) and decoder in _uncached_decoders
            for decoder in decoders.values()
        ):
            kwargs["read_config"] = kwargs["read_config"].replace(try_autocache=False)
        return stock(self, *args, **kwargs)

    tfds.core.DatasetBuilder._build_single_dataset = build_single_dataset

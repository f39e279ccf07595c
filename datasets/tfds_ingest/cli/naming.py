"""Decides which config a command means: its name, and the options that it starts from."""

import argparse
import os
import re
import uuid
from typing import Any, NamedTuple

from etils import epath

from tfds_ingest.cli import builders, flags
from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.api.source import absolute
from tfds_ingest.core.builder import RESET_ADVICE, IngestBuilder
from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.paths import Paths, require_found
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders


class Choice(NamedTuple):
    """The builder with its config, and what to tell of its name. A trial replaces the last one."""

    builder: IngestBuilder
    remarks: list[str]
    is_trial: bool


def choose(args: argparse.Namespace) -> Choice:
    """For `build`."""
    cls, base = builders.find(args.builder), builders.config_name(args.builder)
    if args.reset_options and not args.update:
        raise IngestError("--reset-options is for an update. Add --update.")
    name, remarks = args.name or base, []
    options = _options(args, base, is_reset=args.reset_options)
    if not args.name and args.source and base in cls.builder_configs:
        after_source = _name_after(args.source, cls)
        # An update with no option means the dataset that a build with some has named so.
        is_meant = args.update and not _is_built(args, base)
        if _departs(cls, base, options) or (is_meant and _is_built(args, after_source)):
            name = after_source
            named = f"The config is named after the source: {cls.name}/{name}."
            remarks = [f"{named} --name sets another."]
    if args.max_examples_per_split and not _is_a_trial(args, name):
        if name != base:
            options = _stored(args, name) | options
        name += "_trial"
        remarks = [f"A trial has a config of its own: {cls.name}/{name}."]
        return Choice(_builder(args, name, options), remarks, is_trial=True)
    if args.update and not args.reset_options and name not in cls.builder_configs:
        # Here already, since a flag may be valid only beside a stored option.
        stored = _stored(args, name)
        try:
            return Choice(_builder(args, name, stored | options), remarks, is_trial=False)
        except IngestError as error:
            raise IngestError(f"{error} {RESET_ADVICE}" if stored else str(error)) from error
    return Choice(_builder(args, name, options), remarks, is_trial=False)


def choose_to_check(args: argparse.Namespace) -> IngestBuilder:
    """A stored config that is named is checked as its update would be. Any other is new."""
    cls, base = builders.find(args.builder), builders.config_name(args.builder)
    name, options = args.name or base, _options(args, base, is_reset=False)
    if name in cls.builder_configs:
        return _builder(args, f"check_{uuid.uuid4().hex}", options)
    return _builder(args, name, _stored(args, name) | options)


def _options(args: argparse.Namespace, base: str, *, is_reset: bool) -> dict[str, Any]:
    """The flags, over the options of the CONFIG in BUILDER/CONFIG: a built-in or a stored one."""
    cls, given = builders.find(args.builder), flags.given_options(args)
    if built_in := cls.builder_configs.get(base):
        return dict(built_in.departures() | given)
    # Flags may make CONFIG, but not where it is to be updated, or to lend its options to another.
    is_new = given and args.name in (None, base) and not getattr(args, "update", False)
    if not (is_new or _is_built(args, base)):
        data_dir = _builder(args, base, {}).data_dir_root
        raise IngestError(
            f"{args.builder} is neither built in nor built in {data_dir}. "
            f"{lookup.what_is_built(epath.Path(data_dir), f'{cls.name}/{base}')} "
            f"Built in: {', '.join(cls.builder_configs)}. To make a new config, use --name {base}."
        )
    return given if is_reset else _stored(args, base) | given


def _stored(args: argparse.Namespace, name: str) -> dict[str, Any]:
    builder = _builder(args, name, {})
    paths = Paths(args.source and absolute(args.source))
    options = Existing(builder.data_path).options_for(builder.builder_config, paths)
    if args.source:
        require_found(options | flags.given_options(args))
    return options


def _builder(args: argparse.Namespace, name: str, options: dict[str, Any]) -> IngestBuilder:
    cls = builders.find(args.builder)
    built_in = cls.builder_configs.get(builders.config_name(args.builder))
    description = built_in.description if built_in and not flags.given_options(args) else None
    config = cls.builder_config_cls(name=name, description=description, **options)
    return cls(
        config=name if name in cls.builder_configs and not options else config,
        data_dir=args.data_dir and os.path.expanduser(args.data_dir),
        file_format=args.file_format,
    )


def _is_built(args: argparse.Namespace, name: str) -> bool:
    return bool(Existing(_builder(args, name, {}).data_path).names)


def _is_a_trial(args: argparse.Namespace, name: str) -> bool:
    """Whether its name says so, or it is capped already."""
    metadata = Existing(_builder(args, name, {}).data_path).metadata
    return "trial" in name.lower() or bool(metadata.get("max_examples_per_split"))


def _departs(cls: type[IngestBuilder], base: str, options: dict[str, Any]) -> bool:
    built_in = cls.builder_configs[base].as_json()
    return any(value != built_in[name] for name, value in options.items())


def _name_after(source: str, cls: type[IngestBuilder]) -> str:
    """A name for a config that departs from a built-in one, whose own name it cannot have."""
    path = absolute(source)
    is_folder = folders.is_dir(os.fspath(path))
    stem = path.name if is_folder else re.sub(r"(\.[A-Za-z]\w*)+$", "", path.name)
    # `tfds.load` takes only these characters in a config's name.
    name = re.sub(r"[^\w.-]+", "_", printable(stem)).strip("_.-") or "source"
    return name + "_source" * (name in cls.builder_configs)

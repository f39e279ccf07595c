"""Whether a stored dataset is what a build would make now."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any

from tfds_ingest.core import progress
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.source import Services, Source
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.manifest import Manifest
from tfds_ingest.core.dataset.paths import Paths, is_hidden
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.errors import IngestError, some_of, stop_for
from tfds_ingest.files import folders

# Tables are compared by their contents even if their size and time are the same, up to these.
_MAX_TABLES, _MAX_TABLE_BYTES = 1000, 256 << 20


def require_current(spec: BuildSpec, existing: Existing, planned: Callable[[], Source]) -> bool:
    """Raises if the dataset is damaged or not what was asked for. True if a source was compared.

    `planned` gives the source as a plan leaves it, for files that only the plan can find again.
    """
    stored = existing.metadata
    root = spec.find_root(stored)
    paths = Paths(root)
    if existing.damage:
        faults = [f"{name} {fault}" for name, fault in existing.damage.items()]
        listed = some_of(faults, 10, "\n  ")
        cap = spec.cap or stored.get("max_examples_per_split")
        spec = dataclasses.replace(spec, download=spec.download.replace(max_examples_per_split=cap))
        raise IngestError(
            f"The dataset in {existing.directory} is damaged:\n  {listed}\n"
            f"To mend it from the source, run:\n  {spec.update_command(root, {})}"
        )
    options = existing.options_for(spec.config, paths)
    changes = option_changes(spec.config, options, paths, "encode", "plan")
    if spec.file_format and spec.file_format not in existing.file_formats:
        changes.append(f"the file format was {existing.file_format}, and is now {spec.file_format}")
    if (old_cap := stored.get("max_examples_per_split")) != spec.cap:
        if root is None and spec.cap is None and spec.builder._NEEDS_SOURCE:
            progress.say(f"This dataset was capped at {old_cap:,} examples a split.")
        else:
            changes.append(f"max_examples_per_split was {old_cap}, and is now {spec.cap}")
    if root is not None:
        if stored.get("user_code", "") != spec.builder._user_code():
            changes.append("the code of a function among its options was edited")
        if (manifest := existing.manifest) is None:
            changes.append("its record of source files, sources.json, cannot be read")
        else:
            outside = paths.reveal([*manifest.looked_up, *manifest.tables])
            services = Services(listings=manifest.listings)
            source = planned() if is_hidden(outside) else spec.open_source(root, services)
            with contextlib.closing(source):
                stop_for(source.doubts)
                if source.files:  # SVHN's folder may hold none of its files.
                    changes += _file_changes(manifest, source, paths)
    if changes:
        listed = "".join(f"\n  {change}" for change in changes)
        raise IngestError(
            f"The dataset in {existing.directory} is not what this build would make:{listed}\n"
            "To replace it, keeping it until the new one is whole, run:\n"
            f"  {spec.update_command(root, options)}"
        )
    return root is not None


def option_changes(
    config: IngestConfig, stored: Mapping[str, Any], paths: Paths, *scopes: Any
) -> list[str]:
    """An option that was added since the dataset was built had its default then."""
    then = config.defaults() | dict(stored)
    return [
        f"option `{name}` was {json.dumps(then[name])}, and is now {json.dumps(value)}"
        for name, value in config.as_json(*scopes).items()
        if not paths.is_same(then[name], value)
    ]


def _file_changes(manifest: Manifest, source: Source, paths: Paths) -> list[str]:
    """How the source differs from the one that was built, a line for each kind of change."""
    for name in paths.reveal(manifest.looked_up):
        if not is_hidden(name):
            source.look_up(name)
    outside = {hidden: name for name in source.files if (hidden := paths.hide_name(name)) != name}
    tables = _small_tables(source, [outside.get(name, name) for name in manifest.tables])
    added, removed, edited = set(source.files), [], []
    for name, then in manifest.files():
        name = outside.get(name, name)
        added.discard(name)
        if (now := source.files.get(name)) is None:
            removed.append(name)
        elif not source.signer.matches(name, now, then, trusts_time=name not in tables):
            edited.append(name)
    kinds = {"added": sorted(added), "removed": removed, "edited": edited}
    return [
        f"{len(names):,} file(s) {kind}: {some_of(names)}" for kind, names in kinds.items() if names
    ]


def _small_tables(source: Source, names: list[str]) -> set[str]:
    """Those nearest the top first. A remote store tells of every edit by itself."""
    chosen, room = set[str](), _MAX_TABLE_BYTES
    for name in sorted(names, key=lambda name: name.count("/"))[:_MAX_TABLES]:
        size = source.stat(name).size
        if size <= room and folders.is_local(folders.join(source.location, name)):
            chosen.add(name)
            room -= size
    return chosen

"""Whether a stored dataset is what a build would make now."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from tfds_ingest.core import progress
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.errors import IngestError, some_of


def require_current(spec: BuildSpec, existing: Existing) -> bool:
    """Raises if the dataset is damaged or not what was asked for. True if a source was compared."""
    stored = existing.metadata
    root = spec.find_root(stored)
    if existing.damage:
        faults = [f"{name} {fault}" for name, fault in existing.damage.items()]
        listed = some_of(faults, 10, "\n  ")
        # Only the options that were given: with none, the update keeps the stored ones.
        cap = spec.cap or stored.get("max_examples_per_split")
        spec = dataclasses.replace(spec, download=spec.download.replace(max_examples_per_split=cap))
        command = spec.update_command(str(root or existing.source or ""), {})
        raise IngestError(
            f"The dataset in {existing.directory} is damaged:\n  {listed}\n"
            f"To mend it from the source, run:\n  {command}"
        )
    changes = option_changes(spec.config, stored.get("options", {}), "encode", "plan")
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
        if existing.manifest is None:
            changes.append("its record of source files, sources.json, cannot be read")
        else:
            with contextlib.closing(spec.open_source(root, existing.listings)) as source:
                if source.files:  # SVHN's folder may hold none of its files.
                    changes += existing.manifest.changes(source)
    if changes:
        listed = "".join(f"\n  {change}" for change in changes)
        command = spec.update_command(str(root or existing.source or ""), stored.get("options", {}))
        raise IngestError(
            f"The dataset in {existing.directory} is not what this build would make:{listed}\n"
            f"To replace it, keeping it until the new one is whole, run:\n  {command}"
        )
    return root is not None


def option_changes(config: IngestConfig, stored: Mapping[str, Any], *scopes: Any) -> list[str]:
    """An option that was added since the dataset was built had its default then."""
    then = config.defaults() | dict(stored)
    return [
        f"option `{name}` was {json.dumps(then[name])}, and is now {json.dumps(value)}"
        for name, value in config.as_json(*scopes).items()
        if then[name] != value
    ]

"""What a build says when it ends."""

import json
import os
from collections.abc import Iterable

from tfds_ingest.core.build import report
from tfds_ingest.core.build.run import Build
from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.stored import REPORT_FILE
from tfds_ingest.core.progress import in_bytes
from tfds_ingest.core.spec import BuildSpec


def built(spec: BuildSpec, build: Build, replaced: Existing) -> str:
    title = f"Built {spec.dataset_name}/{spec.version} ({in_bytes(build.size_on_disk)})"
    lines = [title, *report.summary(build.report)]
    if build.reused:
        lines.append(f"Reused {build.reused:,} work item(s) that were already encoded.")
    clean = f"`tfds-ingest clean {spec.dataset_name}`"
    if replaced.directory != spec.dataset_dir:
        lines.append(f"Version {replaced.directory.name} is kept beside it. {clean} removes that.")
    elif spec.keep_old_shards and replaced.names:
        lines.append(f"The old shards are kept. When no job reads them, {clean} removes them.")
    lines.append(f"Report: {spec.dataset_dir / REPORT_FILE}")
    return "\n".join([*lines, *_how_to_load(spec, build.file_format, build.splits)])


def reused(spec: BuildSpec, existing: Existing) -> str:
    lines = [f"Reusing {existing.directory}"]
    if existing.directory != spec.dataset_dir:
        lines.append(f"--update moves it to the current version, {spec.version}.")
    return "\n".join([*lines, *_how_to_load(spec, existing.file_format, spec.builder.info.splits)])


def not_built(spec: BuildSpec) -> str:
    others = lookup.what_is_built(spec.data_dir, spec.dataset_name)
    return (
        f"{spec.dataset_name} is not built in {spec.data_dir}, and no source folder was given. "
        f"To build it, give one as `manual_dir` (SOURCE). {others}".rstrip()
    )


def _how_to_load(spec: BuildSpec, file_format: str | None, splits: Iterable[str]) -> list[str]:
    split = next(iter(splits), "train")
    data_dir = json.dumps(os.fspath(spec.data_dir), ensure_ascii=False)
    name = f'"{spec.dataset_name}"'
    stock = "tfds.data_source" if file_format == "array_record" else "tfds.load"
    ours = f'  tfds_ingest.Dataset({name}, "{split}", data_dir={data_dir})'
    if os.fspath(spec.data_dir).startswith("s3://"):  # Neither stock reader knows it.
        return ["Load it with:", ours]
    return ["Load it with either of:", ours, f"  {stock}({name}, data_dir={data_dir})"]

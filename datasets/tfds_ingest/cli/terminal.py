"""Prints report data, which holds users' own text, to a terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

from tfds_ingest.core import progress
from tfds_ingest.errors import some_of


def show(lines: Iterable[str]) -> None:
    if text := "\n".join(lines):
        progress.say(text)


def section(title: str, values: Mapping[str, Any]) -> list[str]:
    lines = [f"  {name}: {in_words(value)}" for name, value in values.items()]
    return [f"{title}:", *lines] if lines else []


def in_words(value: Any) -> str:
    """A JSON value on one line, with long lists cut short."""
    if isinstance(value, dict):
        return some_of([f"{key} {_nested(item)}" for key, item in value.items()], 15) or "none"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"{len(value):,}, listed in a build's report.json"
    if isinstance(value, list):
        return some_of([_nested(item) for item in value], 15) or "none"
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "true", False: "false"}[value]
    if isinstance(value, int | float):
        return f"{int(value):,}" if value == int(value) else f"{value:.4g}"
    return str(value)


def _nested(value: Any) -> str:
    return f"({in_words(value)})" if isinstance(value, dict | list) else in_words(value)

"""Options of a builder: declared once as dataclass fields, and validated on construction."""

import dataclasses
import difflib
import math
import numbers
import operator
import os
import re
import sys
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self

import tensorflow_datasets as tfds

from tfds_ingest.errors import IngestError

# What an option can change: the result of `encode`, only the plan, or only whether a run ends.
Scope = Literal["encode", "plan", "run"]

_BOUNDS = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "below": operator.lt,
}
_STOCK_FIELDS = {field.name for field in dataclasses.fields(tfds.core.BuilderConfig)}
_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    dict: "a mapping of text to text",
    type(None): "null",
}


def option(
    default: Any,
    help: str,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    scope: Scope = "encode",
) -> Any:
    """Declares a field of an `IngestConfig`, with its help text and the bounds of a number."""
    limits = zip(_BOUNDS, (at_least, above, at_most, below), strict=True)
    bounds = {word: limit for word, limit in limits if limit is not None}
    metadata = {"help": help, "bounds": bounds, "scope": scope}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Option:
    """What is known of one option, for validation and for the command line."""

    name: str
    default: Any
    help: str
    bounds: Mapping[str, float]
    scope: Scope
    kinds: tuple[Any, ...]  # The members of the field's type: `int | None` has two.

    @property
    def accepts(self) -> str:
        """The accepted values, in words."""
        bounds = " and ".join(f"{word} {limit:g}" for word, limit in self.bounds.items())
        words = []
        for kind in self.kinds:
            if typing.get_origin(kind) is Literal:
                words += [f'"{choice}"' for choice in typing.get_args(kind)]
            else:
                word = _TYPE_NAMES.get(typing.get_origin(kind) or kind, "a function")
                words.append(f"{word} ({bounds})" if bounds and kind in (int, float) else word)
        return " or ".join(words)

    def validate(self, value: Any) -> Any:
        """Returns the value as a plain Python one, so that 5 and 5.0 are the same option."""
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        for kind in self.kinds:
            if not _is_of_kind(value, kind):
                continue
            if kind not in (int, float):
                return value
            if all(_BOUNDS[word](value, limit) for word, limit in self.bounds.items()):
                return kind(value)
        raise IngestError(f"Option `{self.name}` accepts {self.accepts}, but got {value!r}.")


def _is_of_kind(value: Any, kind: Any) -> bool:
    origin = typing.get_origin(kind) or kind
    if origin is Literal:
        return any(type(value) is type(c) and value == c for c in typing.get_args(kind))
    if kind in (int, float):
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            return False
        return math.isfinite(value) and (kind is float or value == math.floor(value))
    if origin is dict:
        return isinstance(value, dict) and all(
            isinstance(text, str) for pair in value.items() for text in pair
        )
    return isinstance(value, origin)


@dataclasses.dataclass(eq=False, kw_only=True)
class IngestConfig(tfds.core.BuilderConfig):
    """The options that every builder has. A subclass that adds checks calls `__post_init__`.

    Attributes:
      given: The names of the options that were given. An update keeps the others as stored.
      FORMER_DEFAULTS: Those that an earlier version had. A dataset that was built by one of them
        is not stale for that.
    """

    if typing.TYPE_CHECKING:
        given: frozenset[str] = frozenset()

    FORMER_DEFAULTS: ClassVar[Mapping[str, Any]] = {}

    name: str = "default"
    max_bad_fraction: float = option(
        0.05, "Fail if a larger share of the inputs is bad.", at_least=0, at_most=1, scope="run"
    )
    timeout_s: float = option(
        120, "Give up on an input that makes no progress for this long.", above=0, scope="run"
    )
    max_example_mb: float = option(
        512, "Fail if one example is larger than this many MiB.", above=0, below=2048, scope="run"
    )
    archives: bool | None = option(
        None,
        "Whether to open archives inside the source. Default: if it holds no loose data.",
        scope="plan",
    )
    encoding: str | None = option(
        None,
        "The encoding of text files, such as windows-1252 or shift_jis. Default: UTF-8.",
        scope="plan",
    )

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Runs before the generated __init__, whose own error would not list the options.
        for name in sorted(kwargs.keys() - {field.name for field in dataclasses.fields(cls)}):
            known = sorted(option.name for option in cls.declared())
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean `{close[0]}`?" if close else ""
            raise IngestError(f"Unknown option `{name}`.{hint} Options: {', '.join(known)}.")
        config = super().__new__(cls)
        config.given = frozenset(kwargs.keys() - _STOCK_FIELDS)
        return config

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"\w[\w.-]*", self.name):
            raise IngestError(
                f"A config's `name` accepts letters, digits, _, - and ., but got {self.name!r}."
            )
        for declared in self.declared():
            setattr(self, declared.name, declared.validate(getattr(self, declared.name)))

    @classmethod
    def declared(cls) -> list[Option]:
        """The options of this class: every field but those of TFDS's own BuilderConfig."""
        fields = [field for field in dataclasses.fields(cls) if field.name not in _STOCK_FIELDS]
        # `get_type_hints(cls)` would fail on the annotations of TFDS's own fields.
        annotated = types.SimpleNamespace(__annotations__={f.name: f.type for f in fields})
        hints = typing.get_type_hints(annotated, vars(sys.modules.get(cls.__module__, typing)))
        return [
            Option(
                name=field.name,
                default=field.default,
                help=field.metadata.get("help", ""),
                bounds=field.metadata.get("bounds", {}),
                scope=field.metadata.get("scope", "encode"),
                kinds=_members(hints[field.name]),
            )
            for field in fields
        ]

    def as_json(self, *scopes: Scope) -> dict[str, Any]:
        """The values of the options in these scopes (default: all). A function becomes its name."""
        values = {
            declared.name: getattr(self, declared.name)
            for declared in self.declared()
            if not scopes or declared.scope in scopes
        }
        return {name: _name_of(v) if callable(v) else v for name, v in values.items()}

    def departures(self, *scopes: Scope) -> dict[str, Any]:
        """Those of `as_json` that are not at their defaults, which a new option leaves alone."""
        defaults = self.defaults()
        return {k: value for k, value in self.as_json(*scopes).items() if value != defaults[k]}

    @classmethod
    def from_stored(cls, options: Mapping[str, Any], version: str) -> dict[str, Any]:
        """The options of a dataset of this version, as today's.

        Override it when an option is renamed, or when a new one's default is not what the older
        datasets were built by.
        """
        known = cls.defaults()
        return {name: value for name, value in options.items() if name in known}

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {declared.name: declared.default for declared in cls.declared()}


def _members(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def _name_of(function: Callable[..., Any]) -> str:
    if wrapped := getattr(function, "func", None):  # A partial: its arguments are options too.
        arguments = [repr(value) for value in getattr(function, "args", ())]
        arguments += [f"{k}={v!r}" for k, v in sorted(getattr(function, "keywords", {}).items())]
        return f"{_name_of(wrapped)}({', '.join(arguments)})"
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"

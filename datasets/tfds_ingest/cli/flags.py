"""Derives a builder's flags from its config dataclass, and a config from the flags."""

import argparse
import contextlib
import difflib
import itertools
import json
import typing
from collections.abc import Callable
from typing import Any, NoReturn

from tfds_ingest.cli import builders
from tfds_ingest.core.api.options import Option

_TOPICS = {
    "plan": "options: what is read, and how it is labelled and split",
    "encode": "options: how it is stored",
    "run": "options: when to give up",
}
_PREFIX = "option:"  # Keeps options apart from the command's own arguments.


class Parser(argparse.ArgumentParser):
    """Answers a mistake in two lines, not with the whole usage."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        if unknown := message.partition("unrecognized arguments: ")[2].split():
            known = [flag for action in self._actions for flag in action.option_strings]
            for close in difflib.get_close_matches(unknown[0].split("=")[0], known, n=1):
                message += f". Did you mean {close}?"
        self.exit(2, f"tfds-ingest: {message}\nSee `{self.prog} --help`.\n")


def add_builder_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "builder",
        metavar="BUILDER[/CONFIG]",
        help=f"one of: {', '.join(sorted(builders.BUILDERS))}; or your own builder's .py file. "
        "Name it before --help to see its options.",
    )


def add_options(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    """Adds a flag for each option of the builder that the arguments name."""
    for before, word in itertools.pairwise(["", *argv]):
        is_builder = word.partition("/")[0] in builders.BUILDERS or builders.is_file(word)
        if is_builder and before not in ("--data-dir", "--name", "--loader") and word[:1] != "-":
            parser.prog += f" {builders.split(word)[0]}"
            parser.usage = f"{parser.prog.replace('%', '%%')}[/CONFIG] SOURCE [options]"
            options = builders.find(word).builder_config_cls.declared()
            for scope, title in _TOPICS.items():
                group = parser.add_argument_group(title)
                for option in options:
                    if option.scope == scope:
                        _add_option(group, option)
            return
    if argv and not argv[0].startswith("-"):
        builders.find(argv[0])


def _add_option(group: Any, option: Option) -> None:
    settings: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    help = option.help
    if set(option.kinds) - {type(None)} != {bool}:
        settings = {"type": _parser_for(option), "metavar": option.name.split("_")[-1].upper()}
        help += f" Takes {option.accepts}."
    if option.default is not None:
        help += f" Default: {json.dumps(option.default)}."
    group.add_argument(
        f"--{option.name.replace('_', '-')}",
        dest=_PREFIX + option.name,
        default=argparse.SUPPRESS,
        help=help.replace("%", "%%"),
        **settings,
    )


def _parser_for(option: Option) -> Callable[[str], Any]:
    """Reads the text as each type that the option has, text last. The config checks the result."""
    kinds = [typing.get_origin(kind) or kind for kind in option.kinds]

    def parse(text: str) -> Any:
        if type(None) in kinds and text.lower() in ("null", "none"):
            return None
        with contextlib.suppress(ValueError):
            if dict in kinds and text.lstrip().startswith("{"):
                return json.loads(text)
            if int in kinds or float in kinds:
                return int(text) if text.lstrip("+-").isdecimal() else float(text)
        return text

    return parse


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    return {k.removeprefix(_PREFIX): v for k, v in vars(args).items() if k.startswith(_PREFIX)}

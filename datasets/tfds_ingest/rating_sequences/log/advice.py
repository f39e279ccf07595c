"""How a message spells the option that settles a doubt, ready to be copied."""

import json
import re
from collections.abc import Sequence

from tfds_ingest.errors import some_of


def listed(names: Sequence[str]) -> str:
    return some_of([repr(name[:40]) for name in names], limit=12)


def setting(**options: object) -> str:
    values = (f"`{name}` to {json.dumps(v, ensure_ascii=False)}" for name, v in options.items())
    return "set " + " and ".join(values)


def where(condition: str, given: str | None) -> str:
    """Adds a condition to the one that the user gave."""
    if not given:
        return setting(where=condition)
    return setting(where=f"({given}) AND ({condition})")


def sql_name(column: str) -> str:
    return column if re.fullmatch(r"[A-Za-z_]\w*", column) else sql_text(column, '"')


def sql_text(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, 2 * mark) + mark

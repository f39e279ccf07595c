"""The options that say how media get their labels and splits."""

import dataclasses
import fnmatch
import re
from typing import Literal

from tfds_ingest.core.api.options import option
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.splitting.options import SplitConfig

ROLES = ("path", "label", "split", "group", "start", "end", "duration")
KINDS = ("int", "float", "text", "class")

_CLASS_FILE = re.compile(
    r"(.*[_-])?(classes|class[_-]?(names?|list|map)|label[_-]?(map|names?)|categor(y|ies)|labels)"
    r"\.(txt|csv|tsv|json)",
    re.IGNORECASE,
)
_PAPERWORK = re.compile(
    r"(^|/)(readme(\.\w+(?=\.))?|licen[sc]e|notices?|notes)(\.(txt|md|rst))?$", re.I
)


@dataclasses.dataclass(eq=False, kw_only=True)
class LabelledConfig(SplitConfig):
    """What the builders of video and of images have in common."""

    FORMER_DEFAULTS = {"label_type": "class"}

    annotations: str | None = option(
        None,
        "Globs of the annotation tables, joined by commas; '' reads none. "
        "Default: the tables that name the media.",
        scope="plan",
    )
    columns: str | dict[str, str] | None = option(
        None,
        "The column for any of path, label, split, group, start, end and duration, "
        "such as 'path=id,label=tag'.",
        scope="plan",
    )
    label_type: Literal["class", "classes", "number"] | None = option(
        None,
        "Whether a label is one class, several, or a number. "
        "Default: one class, with a stop if the labels look like another kind.",
        scope="plan",
    )
    unlabeled: Literal["keep", "drop"] | None = option(
        None,
        "What to do with media that lack a label in a labelled train or validation split. "
        "Default: stop.",
        scope="plan",
    )
    split_names: str | dict[str, str] | None = option(
        None,
        "The split that a folder, a table or a value stands for, such as 'Holdout Set=test'; "
        "'' says that no folder is a split.",
        scope="plan",
    )
    first_class: int | None = option(
        None,
        "The label, 0 or 1, of the first name in a classes.txt that has no numbers.",
        at_least=0,
        at_most=1,
        scope="plan",
    )
    fields: str | None = option(
        None,
        "The columns to store under `meta`, such as 'narration:text,noun:class'. The kinds are "
        "int, float, text and class. Default: all other columns.",
        scope="plan",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.roles()
        self.kinds()
        self.split_map()

    def roles(self) -> dict[str, str]:
        """`columns` as a mapping. An empty column means that no column has the role."""
        roles = _mapping(self.columns or {})
        if unknown := [role for role in roles if role not in ROLES]:
            raise IngestError(
                f"Option `columns` gives the columns of {', '.join(ROLES)}, as in "
                f"'path=id,label=tag', but got the role {unknown[0]!r}."
            )
        return roles

    def set_columns(self, **roles: str) -> str:
        """The advice to add these to `columns`."""
        pairs = (f"{role}={column}" for role, column in (self.roles() | roles).items())
        return f"set `columns` to '{','.join(pairs)}'"

    def split_map(self) -> dict[str, str] | None:
        """`split_names` as a mapping."""
        if self.split_names is None:
            return None
        given = _mapping(self.split_names)
        if unfit := [split for split in given.values() if not is_split_name(split)]:
            raise IngestError(
                "Option `split_names` maps names to splits (letters, digits and _, but not `all`), "
                f"as in 'Holdout Set=test', but got the split {unfit[0]!r}."
            )
        return {name: SPLIT_NAMES.get(split.lower(), split) for name, split in given.items()}

    def kinds(self) -> dict[str, str] | None:
        """`fields` as a mapping. An empty kind means that the values decide."""
        if self.fields is None:
            return None
        pairs = [part.rsplit(":", 1) if ":" in part else [part, ""] for part in _parts(self.fields)]
        kinds = {column.strip(): kind.strip() for column, kind in pairs}
        if unknown := [kind for kind in kinds.values() if kind and kind not in KINDS]:
            raise IngestError(
                f"Option `fields` accepts the kinds {', '.join(KINDS)}, as in "
                f"'narration:text,noun:class', but got {unknown[0]!r}."
            )
        return kinds

    def globs(self) -> list[str]:
        return [part.replace("\\", "/").removeprefix("./") for part in _parts(self.annotations)]

    def may_annotate(self, name: str) -> bool:
        """Whether a file could hold annotations, so that the builder has to accept it."""
        if self.annotations and any(matches(name, glob) for glob in self.globs()):
            return True
        return is_annotation(name)


def matches(name: str, glob: str) -> bool:
    """A glob fits a file's path or its last parts, so `train.csv` fits `lists/train.csv`."""
    glob = glob.replace("**/", "")
    return name == glob or any(fnmatch.fnmatchcase(name, f"{up}{glob}") for up in ("", "*/"))


def is_annotation(name: str) -> bool:
    """Whether a file is named as tables and sidecars are."""
    return (text.is_table(name) or name.lower().endswith(".cls")) and not is_paperwork(name)


def may_name_classes(name: str) -> bool:
    """Whether a file is named as a `classes.txt` or its like is."""
    return bool(_CLASS_FILE.fullmatch(name.rpartition("/")[2]))


def is_paperwork(name: str) -> bool:
    return bool(_PAPERWORK.search(name))


def is_split_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w+", name, re.ASCII)) and name.lower() != "all"


def _mapping(value: str | dict[str, str]) -> dict[str, str]:
    if isinstance(value, dict):
        return value
    pairs = [re.split("[=:]", part, maxsplit=1) for part in _parts(value)]
    return {pair[0].strip(): pair[-1].strip() for pair in pairs}


def _parts(value: str | None) -> list[str]:
    return [part.strip() for part in (value or "").split(",") if part.strip()]

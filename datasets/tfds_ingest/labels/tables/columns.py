"""Decides what the columns of a table are for, other than the one that names the media."""

import collections
import itertools
import re
from collections.abc import Collection, Sequence

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels import numbers
from tfds_ingest.labels.layout import Cell, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import HELD_OUT, SPLIT_NAMES, plain, words
from tfds_ingest.labels.tables import spans

_PATH = re.compile(r"(image|img|photo|video|vid|clip|file)*(path|filename|name|ids?)?")
_LABEL = re.compile(
    r"(label|class|cls|category|categories|target|tag)(e?s)?(name|id|index|idx)?s?"
    r"|action|activity|breed|species|diagnosis|emotion|gesture|genres?|y"
)
_NUMBER = re.compile(r"score|mos|rating|value|age|count|price")
_PROSE = re.compile(r"(caption|text|description|sentence|prompt|narration|question|answer)s?$")
_NO_LABEL = re.compile(
    r"(title|comment|note|filename|url|link|author|source|licen[sc]e|status|message|hash|key"
    r"|width|height|size|duration|length|frame|fps|date|time|timestamp|start|^end|fold|dir|folder"
    r"|format|exif|sha|md|path)s?$"
)
_SPLIT = re.compile(r"(data)?(sub)?set|.*(partition|split).*|phase|usage")
_FLAG_WORDS = ("is", "in", "use", "used")
_ID = r"(id|uid|instanceuid|no|number)"
# The earlier is the wider: one patient has several studies.
_GROUPS = (
    rf"(id)?(patient|subject|subj|participant|volunteer|person|speaker|signer)({_ID}|name|code)?",
    r"group(id)?",
    rf"(case|study|session|recording|lesion){_ID}",
)
# The splits of a source may well share these, so they count only where a ratio divides it.
_LESSER_GROUPS = rf"(animal|user|slide|scan|series|sequence|video){_ID}|pid"
_INDEX = re.compile(r"unnamed[0-9]*|indexlevel0|column1")  # As pandas writes its row numbers.
_TRUTH = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "f", "no", "n"), False
)
_SAMPLE = 1000


def is_path_word(header: str) -> bool:
    return bool(plain(header) and _PATH.fullmatch(plain(header)))


def is_label_word(header: str) -> bool:
    return bool(_LABEL.fullmatch(plain(header)))


def is_header_word(header: str) -> bool:
    word = plain(header)
    return is_path_word(header) or word == "split" or bool(word != "y" and _LABEL.fullmatch(word))


def names_path_and_label(sheet: Sheet) -> bool:
    return any(map(is_path_word, sheet.columns)) and bool(_named(sheet, _LABEL))


def find(sheet: Sheet, wanted: str) -> str | None:
    """The column with this header, or at this place, counting from 1."""
    names = list(sheet.columns)
    same = [name for name in names if name == wanted] or _named(sheet, re.escape(plain(wanted)))
    if not same and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    return next(iter(same), None)


def sample(cells: Sequence[Cell]) -> list[str]:
    """Evenly spaced text cells."""
    return [cell for cell in cells[:: len(cells) // _SAMPLE + 1] if isinstance(cell, str)]


def shown(sheet: Sheet, names: Sequence[str]) -> str:
    """Columns with their first values, for a message."""
    first = {name: list(dict.fromkeys(sample(sheet.columns[name])))[:2] for name in names}
    return some_of([f"`{name}` ({some_of(cells)})" for name, cells in first.items()])


def choose(sheet: Sheet, media: Media, *, may_guess: bool, features: Collection[str] = ()) -> None:
    """Gives out the roles other than `path`. Beside class folders there is no need to guess.

    `features` has the columns that stand beside the label in another table, and so are none.
    """
    apply_option(sheet, media)
    if sheet.fields is not None:  # A list of lines has no other columns.
        return
    sheet.fields = without_row_numbers(sheet)
    settled = {*media.config.roles(), *sheet.roles}
    if "split" not in settled:
        _choose_split(sheet, media, may_guess)
    if "group" not in settled:
        patterns = (*_GROUPS, _LESSER_GROUPS) if media.config.held_out else _GROUPS
        groups = [name for pattern in patterns for name in _named(sheet, pattern, _free(sheet))]
        take(sheet, "group", groups[:1], media)
    if media.has_time:
        spans.choose(sheet, _free(sheet), media.config)
    if "label" not in settled and any(name not in features for name in _free(sheet)):
        _choose_label(sheet, media, may_guess)
    if "split" not in {*settled, *sheet.roles}:
        _doubt_splits(sheet, media)


def apply_option(sheet: Sheet, media: Media) -> None:
    """Gives the roles that `columns` settles. A table of the test split may lack a column."""
    for role, wanted in media.config.roles().items():
        if role in spans.ROLES and not media.has_time:
            raise IngestError(f"Option `columns` has `{role}`, which only video has. Leave it out.")
        several = [find(sheet, part) or "" for part in wanted.split("+") if part]
        if role == "label" and len(several) > 1 and all(several) and wanted not in sheet.columns:
            _read_one_hot(sheet, several)
        elif role == "split" and several and all(_is_flag(sheet, name) for name in several):
            _read_flags(sheet, several)
        elif column := wanted and find(sheet, wanted):
            sheet.roles[role] = column
        elif role != "path":
            sheet.roles.pop(role, None)


def check_option(sheets: Sequence[Sheet], media: Media) -> None:
    for wanted in media.config.roles().values():
        if wanted and not any(find(sheet, wanted) for sheet in sheets):
            raise no_such_column("columns", wanted, sheets)


def no_such_column(option: str, wanted: str, sheets: Sequence[Sheet]) -> IngestError:
    had = [f"{sheet.name} has {some_of(list(sheet.columns), 20)}" for sheet in sheets]
    return IngestError(
        f"Option `{option}` names the column `{wanted}`, but "
        f"{some_of(had, 3, '; ') or 'the source has no annotation table'}."
    )


def possible_labels(sheet: Sheet) -> list[str]:
    """The columns of a table without a label that might be one, the likeliest first."""
    names = [name for name in _free(sheet) if _may_be_label(sheet, name)]
    if len(sheet.others()) == 1 and plain(sheet.roles.get("group", "id")) in ("subject", "group"):
        names = sheet.others()
    counts = {name: collections.Counter(sample(sheet.columns[name])) for name in names}
    repeating = [name for name, own in counts.items() if 1 < len(own) <= own.total() / 2]
    # Tables of captions and of metadata often have no label, whatever else they hold.
    has_prose = any(_PROSE.search(plain(name)) for name in sheet.others())
    is_metadata = bool(sheet.glob) or "metadata" in sheet.name.rpartition("/")[2].lower()
    if sheet.glob and (texts := sample(sheet.columns.get("caption", ()))):
        return ["caption"] * all(map(str.isdecimal, texts))
    if is_metadata and "file_name" in sheet.columns:  # Hugging Face's, whose label is `label`.
        return []
    if has_prose or is_metadata:
        names = [] if has_prose and is_metadata else repeating
    return sorted(names, key=lambda name: name not in repeating)


def _choose_split(sheet: Sheet, media: Media, may_guess: bool) -> None:
    free = [name for name in _free(sheet) if not is_label_word(name)]
    flags = [name for name in free if _is_flag(sheet, name) and words(name)[0] in _FLAG_WORDS]
    alike = [name for name in free if _holds_splits(sheet, name, media)]
    if names := _named(sheet, "split", free) or alike:
        take(sheet, "split", names, media)
    elif flags and not (may_guess and flags == _free(sheet)):  # All alone, it may be the label.
        # An is_valid that holds for every row more likely says that they are sound.
        claims_all = all(map(_truth, sheet.columns[flags[0]]))
        if not (claims_all and _flagged_split(flags[0]) == "validation" != sheet.split):
            _read_flags(sheet, flags)


def _holds_splits(sheet: Sheet, name: str, media: Media) -> bool:
    """A `subset` may have a split of any name beside train. Other headers need known ones."""
    given = media.config.split_map() or {}
    splits = {
        given.get(cell) or SPLIT_NAMES.get(cell.lower()) or (HELD_OUT.search(cell) and "test")
        for cell in set(sample(sheet.columns[name]))
    }
    if _SPLIT.fullmatch(plain(name)):
        return "train" in splits or (bool(splits) and None not in splits)
    return len(splits) > 1 and None not in splits


def _flagged_split(header: str) -> str | None:
    """The split that a header such as fastai's is_valid or CUB's is_training_image is about."""
    word = "".join(
        w for w in words(header) if w not in (*_FLAG_WORDS, "for", "image", "img", "set")
    )
    return SPLIT_NAMES.get(word.removesuffix("split")) or ("test" if HELD_OUT.match(word) else None)


def _is_flag(sheet: Sheet, name: str) -> bool:
    return bool(_flagged_split(name)) and is_binary(sheet, name)


def _read_flags(sheet: Sheet, names: list[str]) -> None:
    """A row that no flag claims is in train, or else in test, or else in validation."""
    claimed = [_flagged_split(name) for name in names]
    rest = next((split for split in ("train", "test", "validation") if split not in claimed), None)
    flags = zip(*(map(_truth, sheet.columns.pop(name)) for name in names), strict=True)
    sheet.columns["+".join(names)] = [claimed[f.index(True)] if any(f) else rest for f in flags]
    sheet.roles["split"] = "+".join(names)


def _doubt_splits(sheet: Sheet, media: Media) -> None:
    """A `valid` of 0 and 1 may say that a row is sound, and a `partition` has no names."""
    config = media.config
    flags = [name for name in sheet.columns if _is_flag(sheet, name)]
    # A bare `valid` that is the same in every row divides nothing.
    if names := [n for n in flags if words(n)[1:] or len(set(sheet.columns[n])) > 1]:
        advice = config.set_columns(split="+".join(names))
    elif names := _named(sheet, r".*(partition|split).*|subset", _free(sheet))[:1]:
        values = sorted(set(sample(sheet.columns[names[0]])))
        if not 1 < len(values) <= 3:
            return
        splits = ("train", "validation", "test") if values[2:] else ("train", "test")
        pairs = ",".join(map("=".join, zip(values, splits, strict=True)))
        advice = f"set `split_names` to '{pairs}', or as it should be"
    else:
        return
    sheet.doubts.append(
        f"{sheet.name} has {shown(sheet, names)}, which may give the split. If it does, "
        f"{advice}. If not, {config.set_columns(split='')}."
    )


def _choose_label(sheet: Sheet, media: Media, may_guess: bool) -> None:
    """By its header, or else the columns of 0 and 1, or else the only other column."""
    free, is_one_class = _free(sheet), media.config.label_type in (None, "class")
    names = _named_as_label(sheet, media, may_guess)
    binary = [name for name in free if is_binary(sheet, name)]
    if len(binary) > 2 and set(names) <= set(binary) and not _named(sheet, "label|class|target"):
        names = []  # Among columns of 0 and 1, `action` is one more class.
    if names or (is_one_class and not may_guess):
        take(sheet, "label", names, media)
        return
    values = {name: sample(sheet.columns[name]) for name in free if _may_be_label(sheet, name)}
    if len(binary) > 1 and all(name in binary for name in values if len(set(values[name])) > 1):
        _read_one_hot(sheet, binary)
    elif len(free) == 1 == len(values):
        (cells,) = values.values()
        if not is_one_class or len(set(cells)) <= max(len(cells) / 2, 5):
            take(sheet, "label", free, media)


def _named_as_label(sheet: Sheet, media: Media, may_guess: bool) -> list[str]:
    free = _free(sheet)
    names = _named(sheet, "labels?", free) or _named(sheet, _LABEL, free)
    if sheet.glob and not may_guess:  # Beside class folders, a sidecar's `tags` are no classes.
        names = _named(sheet, "label|class", free)
    if len(free) > 1:  # Beside x, y is a coordinate.
        names = [name for name in names if plain(name) != "y"]
    numeric = [name for name in names if all(map(numbers.is_number, sample(sheet.columns[name])))]
    if media.config.label_type == "number":
        return numeric or _named(sheet, _NUMBER, free) or names
    if all(_says_the_same(sheet, names[0], name) for name in names[1:]):
        return ([name for name in names if name not in numeric] or names)[:1]
    return names


def _read_one_hot(sheet: Sheet, names: list[str]) -> None:
    """Makes one column of labels from a column of 0 and 1 for each class."""
    if odd := [name for name in names if not is_binary(sheet, name)]:
        raise IngestError(f"{sheet.name} has {shown(sheet, odd)}, which is not all 0 and 1.")
    sheet.roles["label"], sheet.one_hot = "+".join(names), names
    labels = marked(sheet, names)
    for name in names:
        del sheet.columns[name]
    sheet.columns["+".join(names)] = labels


def marked(sheet: Sheet, names: list[str]) -> list[Cell]:
    """For each row, those of these columns in which it has a 1."""
    return [
        list(itertools.compress(names, map(_truth, cells))) if any(cells) else None
        for cells in zip(*(sheet.columns[name] for name in names), strict=True)
    ]


def _may_be_label(sheet: Sheet, name: str) -> bool:
    """Whether its cells are short, and its header does not say that it is something else."""
    last = "".join(words(name)[-1:])
    is_other = is_path_word(name) or re.search("partition|split", plain(name))
    if is_other or _PROSE.search(last) or _NO_LABEL.search(last):
        return False
    cells = [cell for cell in sheet.columns[name][:_SAMPLE] if cell]
    texts = [cell[0] if isinstance(cell, list) else cell for cell in cells]
    return bool(texts) and all(
        isinstance(text, str) and len(text.split()) < 5 and "://" not in text for text in texts
    )


def _truth(cell: Cell) -> bool | None:
    return _TRUTH.get(str(cell).lower())


def is_binary(sheet: Sheet, name: str) -> bool:
    """Whether a column is of 0 and 1, or of -1 and 1 as CelebA's are."""
    cells = set()
    for cell in map(str, filter(None, sheet.columns[name])):
        if cell not in cells and cell != "-1" and _truth(cell) is None:
            return False
        cells.add(cell)
    return cells == {"-1", "1"} if "-1" in cells else bool(cells)


def _says_the_same(sheet: Sheet, one: str, other: str) -> bool:
    """Whether two columns differ only in spelling, as class_id and class_name do."""
    cells = [list(map(str, sheet.columns[name])) for name in (one, other)]
    return len(set(zip(*cells, strict=True))) == len(set(cells[0])) == len(set(cells[1]))


def take(sheet: Sheet, role: str, names: list[str], media: Media) -> None:
    """Gives the role to the first of the columns. Any more are a doubt."""
    if len(names) > 1:
        sheet.doubts.append(
            f"{sheet.name} has several columns that could be the {role}: {shown(sheet, names)}. "
            f"For the first, {media.config.set_columns(**{role: names[0]})}."
        )
    if names:
        sheet.roles[role] = names[0]


def _free(sheet: Sheet) -> list[str]:
    return [name for name in sheet.others() if name != sheet.roles.get("group")]


def _named(
    sheet: Sheet, pattern: str | re.Pattern[str], among: list[str] | None = None
) -> list[str]:
    names = sheet.columns if among is None else among
    return [name for name in names if re.fullmatch(pattern, plain(name))]


def without_row_numbers(sheet: Sheet) -> list[str]:
    counting = [str(number) for number in range(min(len(sheet.lines), 5))]
    named = _named(sheet, _INDEX) if len(sheet.columns) > 2 else []
    return [n for n in sheet.columns if n not in named or sheet.columns[n][:5] != counting]

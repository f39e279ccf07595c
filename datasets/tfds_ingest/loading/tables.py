"""A dataset's table, and the selections and columns that users give.

Polars is imported only for a table: it is slow to import, and can hang in a forked child.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.features import leaves
from tfds_ingest.errors import IngestError
from tfds_ingest.loading import trees

if TYPE_CHECKING:
    import polars as pl
    import pyarrow


def frame(
    stored: Sequence["pyarrow.Table"], rows: np.ndarray | None, added: Mapping[str, np.ndarray]
) -> "pl.DataFrame":
    """A dict of features, such as `meta`, is a struct."""
    import polars as pl

    def expression(name: str, branch: Any) -> pl.Expr:
        if isinstance(branch, dict):
            return pl.struct(expression(*item) for item in branch.items()).alias(name)
        return pl.nth(branch).alias(name)  # Not by name, which Polars might take for a pattern.

    flat = pl.concat([pl.DataFrame(table) for table in stored], how="diagonal_relaxed")
    if rows is not None and flat.width:
        flat = flat[rows]
    tree = trees.nested({key: number for number, key in enumerate(flat.columns)})
    table = flat.select(expression(*item) for item in tree.items())
    return table.with_columns(
        pl.Series(name, own.tolist() if own.dtype == object else own) for name, own in added.items()
    )


def evaluated(value: Any, table: Callable[[], "pl.DataFrame"]) -> Any:
    """The values of a Polars expression. Anything else is returned as it is."""
    pl = sys.modules.get("polars")
    if not (pl and isinstance(value, pl.Expr)):
        return value
    try:
        series = table().with_columns(value.alias("/")).get_column("/")
    except pl.exceptions.PolarsError as error:
        raise IngestError(
            f"{value} cannot be worked out: {str(error).splitlines()[0]}. The table's columns are "
            f"{', '.join(table().columns)}. A class is a number there."
        ) from error
    return series.fill_null(False) if series.dtype == pl.Boolean else series


def chosen(which: Any, count: int) -> np.ndarray:
    """The indices that a selection stands for."""
    if isinstance(which, slice):
        return np.arange(*which.indices(count))
    array = np.asarray(which)
    if array.dtype == bool and array.shape == (count,):
        return np.flatnonzero(array)
    if array.ndim == 1 and (array.dtype.kind in "iu" or array.shape == (0,)):
        try:
            return positions(array.astype(np.int64), count)
        except IndexError as error:
            raise IngestError(str(error)) from None
    raise IngestError(
        f"`select` accepts indices, a slice, a Polars expression, or a mask of all {count:,} "
        f"examples, but got {array.dtype} of shape {array.shape}."
    )


def positions(indices: np.ndarray, count: int) -> np.ndarray:
    """A negative index counts from the end."""
    if len(outside := indices[(indices < -count) | (indices >= count)]):
        raise IndexError(f"There is no index {outside[0]} among {count:,} examples.")
    return np.where(indices < 0, indices + count, indices)


def named(*unnamed: Any, **by_name: Any) -> dict[str, Any]:
    """The arguments of `with_columns`, in the forms that Polars takes, or as a dict."""
    pl = sys.modules.get("polars")
    columns: dict[str, Any] = {}
    for given in unnamed:
        if isinstance(given, Mapping):
            columns |= given
        elif pl and isinstance(given, pl.Expr | pl.Series):
            columns[given.name if isinstance(given, pl.Series) else given.meta.output_name()] = (
                given
            )
        elif pl and isinstance(given, pl.DataFrame):
            columns |= given.to_dict()
        else:
            raise IngestError("A column needs a name, as in `with_columns(weight=values)`.")
    return columns | by_name


def column(name: str, values: Any, count: int) -> np.ndarray:
    """A copy, with text and rows of several lengths as objects. One value stands for all rows."""
    if not isinstance(name, str) or name in ("", "index", "is_real") or "/" in name:
        raise IngestError(f"A column cannot be called {name!r}. Give it another name.")
    try:
        array = np.asarray(values).copy()
    except ValueError:  # Their shapes differ.
        array = np.fromiter(map(np.asarray, values), object)
    if not array.ndim:
        array = np.full(count, array)
    if len(array) != count:
        raise IngestError(f"`{name}` has {len(array):,} values, but there are {count:,} examples.")
    return array if array.dtype.kind in "biuf" else array.astype(object)


def concatenated(name: str, columns: Sequence[np.ndarray]) -> np.ndarray:
    if len({(own.shape[1:], own.dtype == object) for own in columns}) > 1:
        forms = " and ".join(f"{own.dtype} {list(own.shape[1:])}" for own in columns)
        raise IngestError(f"`{name}` is {forms} in the two datasets. Give both one form.")
    return np.concatenate(columns)


def as_bytes(column: np.ndarray) -> bytes:
    if column.dtype != object:
        return column.tobytes()
    return repr([np.asarray(value).tolist() for value in column]).encode()


def require_alike(first: Any, second: Any) -> None:
    """Raises unless the numbers of two datasets' features mean the same."""
    ours, theirs = dict(leaves(first)), dict(leaves(second))
    for key in ours | theirs:
        pair = ours.get(key), theirs.get(key)
        if None in pair and "/" in key:
            raise IngestError(f"Only one of the two datasets has `{key}`, so they cannot be added.")
        if all(isinstance(own, tfds.features.ClassLabel) for own in pair) and (
            ours[key].names != theirs[key].names
        ):
            raise IngestError(
                f"The two datasets have other classes in `{key}`, so one number would mean two "
                "things. Build both with the same list of classes."
            )

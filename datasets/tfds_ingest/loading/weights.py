"""How likely the Loader is to draw each example, from `weights` and `balance`."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.features import leaves
from tfds_ingest.errors import IngestError
from tfds_ingest.loading import tables
from tfds_ingest.loading.dataset import Dataset


def given(data: Dataset, weights: Any) -> np.ndarray:
    """From numbers, the name of a column, or a Polars expression."""
    if isinstance(weights, str):
        weights = _column(data, "weights", weights)
    array = np.asarray(tables.evaluated(weights, lambda: data.table))
    if array.shape != (len(data),) or array.dtype.kind not in "biuf":
        raise IngestError(
            f"`weights` accepts a number for each of the {len(data):,} examples, or a column's "
            f"name, but got {array.dtype} of shape {array.shape}."
        )
    array = array.astype(np.float64)
    if not (np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise IngestError("`weights` must be finite and not negative, and one must be above 0.")
    return array / array.max()


def balanced(data: Dataset, name: Any) -> tuple[np.ndarray, np.ndarray]:
    """The weights by which each value of a feature is drawn equally often, and the groups.

    An example with a list of values has a share in each. Empty lists count as one more value.
    """
    import polars as pl

    values = _column(data, "balance", name)
    rows = np.arange(len(values))
    if isinstance(values.dtype, pl.List):
        values = values.list.unique(maintain_order=True)
        rows = np.repeat(rows, np.maximum(values.list.len().to_numpy(), 1))
        values = values.explode(empty_as_null=True)
    if values.dtype.is_nested():
        raise IngestError(f"`balance` needs one value or a list of them, but `{name}` has more.")
    feature = dict(leaves(data.info.features)).get(name)
    is_class = name == "label" or isinstance(feature, tfds.features.ClassLabel)
    if is_class and values.dtype.is_integer() and (count := (values == -1).sum()):
        raise IngestError(
            f"{count:,} examples have no `{name}`, so they cannot be balanced by it. Leave them "
            f"out with `data.select`, as in data.select(pl.col('label') >= 0), or give `weights`."
        )
    codes = values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    groups = np.empty(len(data), np.int64)
    groups[rows] = codes
    return np.bincount(rows, 1 / np.bincount(codes)[codes]), groups


def _column(data: Dataset, argument: str, name: Any) -> Any:
    """`meta/source` is a field of `meta`."""
    import polars as pl

    def fields(series: pl.Series, key: str) -> dict[str, pl.Series]:
        if not isinstance(series.dtype, pl.Struct):
            return {key: series}
        inner = (fields(own, f"{key}/{own.name}") for own in series.struct.unnest())
        return {key: series for found in inner for key, series in found.items()}

    columns = {key: own for top in data.table for key, own in fields(top, top.name).items()}
    if not isinstance(name, str) or name not in columns:
        raise IngestError(f"`{argument}` accepts one of {', '.join(columns)}, but got {name!r}.")
    return columns[name]

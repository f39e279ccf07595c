"""A batch in the making is a tree: dicts, as in an example, with a column at each leaf."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_ingest.core.store.columns import Column, Ragged

Tree = dict[str, Any]


def nested(flat: Mapping[str, Any]) -> Tree:
    """Makes dicts of keys such as `meta/id`."""
    tree: Tree = {}
    for key, value in flat.items():
        *parents, name = key.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return tree


def flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", value


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {name: mapped(function, branch) for name, branch in tree.items()}
    return function(tree)


def examples(tree: Tree, count: int) -> list[dict[str, Any]]:
    lists = [examples(own, count) if isinstance(own, dict) else own for own in tree.values()]
    if not lists:
        return [{} for _ in range(count)]
    return [dict(zip(tree, values, strict=True)) for values in zip(*lists, strict=True)]


def collected(values: Sequence[Any], like: Any = None) -> Any:
    """The tree of these examples. What was ragged in `like` stays so, unless it was changed."""
    first = values[0]
    if isinstance(first, Mapping):
        if any(value.keys() != first.keys() for value in values):
            return list(values)
        like = like if isinstance(like, dict) else {}
        return {key: collected([value[key] for value in values], like.get(key)) for key in first}
    if isinstance(like, Ragged) and all(map(_is_part, values, like)):
        return like
    return stacked(values)


def stacked(values: Sequence[Any]) -> Column:
    """One array if they are numbers of one shape, and otherwise a list."""
    if not isinstance(values[0], bytes | str | list):
        try:
            if (array := np.asarray(values)).dtype.kind in "biuf":
                return array
        except ValueError:  # Their shapes differ.
            pass
    return list(values)


def joined(trees: Sequence[Any], order: np.ndarray) -> Any:
    """The examples of several trees with the same keys, one after another, then in this order."""
    if isinstance(first := trees[0], dict):
        return {key: joined([tree[key] for tree in trees], order) for key in first}
    values = [value for column in trees for value in column]
    values = [values[place] for place in order.tolist()]
    return Ragged.of(values) if all(isinstance(own, Ragged) for own in trees) else stacked(values)


def _is_part(value: Any, row: np.ndarray) -> bool:
    return getattr(value, "__array_interface__", None) == row.__array_interface__

"""Keeps the numbers of objects' and masks' classes when a dataset is updated."""

from collections.abc import Sequence

from tfds_ingest.labels.values.classes import ClassMap


def keep(names: Sequence[str], earlier: Sequence[str]) -> tuple[list[str], dict[str, int]]:
    """All the classes, and the number of each of `names`, in their order.

    The rule is that of any labels. Besides, a class that was only a number takes the name that it
    is now given.
    """
    slots = list(earlier)
    for number, name in enumerate(names[: len(slots)]):
        if slots[number] == str(number) and slots[number] not in names and name not in slots:
            slots[number] = name
    kept = ClassMap(list(names), {name: at for at, name in enumerate(names)}).as_before(slots)
    return kept.names, kept.numbers

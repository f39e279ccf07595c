"""Keeps the numbers of objects' and masks' classes when a dataset is updated."""

from collections.abc import Sequence


def keep(names: Sequence[str], earlier: Sequence[str]) -> tuple[list[str], dict[str, int]]:
    """All the classes, and the number of each of `names`, in their order.

    Earlier classes keep their numbers, also those that have vanished, and new ones follow. A class
    that was only a number takes the name that it is now given.
    """
    slots = list(earlier)
    for number, name in enumerate(names[: len(slots)]):
        if slots[number] == str(number) and slots[number] not in names and name not in slots:
            slots[number] = name
    slots = list(dict.fromkeys([*slots, *names]))
    numbers = {name: number for number, name in enumerate(slots)}
    return slots, {name: numbers[name] for name in names}

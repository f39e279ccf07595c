"""Pads rating histories and YouTube-8M's frames with zeros, and masks them by length."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from tfds_ingest.core.store.columns import Ragged
from tfds_ingest.errors import IngestError
from tfds_ingest.reading import arguments

Side = Literal["right", "left"]
_HISTORIES = ("items", "ratings", "timestamps")
_FRAMES = ("rgb", "audio")
CLASS_LISTS = ("labels", "segment_labels")  # Of YouTube-8M. Their filler is -1, since 0 is a class.
_FRAMES_LISTS = (*CLASS_LISTS, "segment_start_times", "segment_scores")


@dataclasses.dataclass(frozen=True)
class Padding:
    """Which features are padded together, and how.

    Attributes:
      names: The features with a value for each step. There are none for other datasets.
      length: The feature that counts the steps.
      keeps_end: Whether a sequence that is too long keeps its last steps, or its first.
    """

    names: Sequence[str]
    length: str
    mask: str
    keeps_end: bool
    max_length: int | None
    side: str
    targets: bool

    @classmethod
    def checked(
        cls,
        features: Collection[str],
        chosen: Collection[str],
        max_length: int | None,
        side: str,
        targets: bool,
    ) -> Self:
        """For examples with the `chosen` ones of a dataset's `features`."""
        if max_length is not None:
            max_length = arguments.whole("max_length", max_length)
        how = max_length, arguments.choice("side", side, ("right", "left")), bool(targets)
        if targets and not ("item_len" in features and {"items", "label"} <= set(chosen)):
            raise IngestError("`targets` needs the `items` and `label` of rating_sequences.")
        if {"items", "item_len"} <= set(features):  # One of `fields` is known by its `label_` twin.
            names = [name for name in chosen if name in _HISTORIES or f"label_{name}" in features]
            padding = cls(names, "item_len", "item_mask", True, *how)
        else:
            has_frames = {*_FRAMES, "num_frames"} <= set(features)
            names = [name for name in chosen if name in _FRAMES and has_frames]
            padding = cls(names, "num_frames", "frame_mask", False, *how)
        if not names and (max_length or side != "right"):
            raise IngestError(
                "`max_length` and `side` are for the histories of rating_sequences and the frames "
                f"of youtube8m_frames, and the examples have neither: {', '.join(chosen)}."
            )
        return padding

    @classmethod
    def of(cls, example: Any, max_length: int | None, side: str, targets: bool) -> Self:
        if not isinstance(example, Mapping) or not {"items", "rgb"} & example.keys():
            raise IngestError(
                "Padding takes examples as dicts, with the `items` of rating_sequences or the "
                "`rgb` of youtube8m_frames. Load them without `as_supervised`."
            )
        return cls.checked(
            {*example, *_FRAMES, "item_len", "num_frames"}, example, max_length, side, targets
        )

    def has_steps(self, name: str, value: Any) -> bool:
        """Frames that were pooled into one vector have none, though a vector has a length too."""
        return name in self.names and np.ndim(value) > (name in _FRAMES)

    def apply(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Pads the columns of a batch, and adds the mask."""
        names = [n for n in self.names if n in batch and self.has_steps(n, next(iter(batch[n])))]
        columns = {name: Ragged.of(batch[name]) for name in names}
        if not columns:
            return batch
        first = next(iter(columns))
        lengths = columns[first].lengths
        width = self.max_length or int(lengths.max())
        kept = np.minimum(lengths, width)
        steps = np.arange(width) if self.side == "right" else np.arange(width)[::-1]
        mask, padded = steps < kept[:, None], {}
        for name, column in columns.items():
            if not np.array_equal(column.bounds, columns[first].bounds):
                raise IngestError(
                    f"`{name}` and `{first}` differ in length, so they cannot share a mask. "
                    f"Change all of {', '.join(columns)} alike, or leave some out."
                )
            if lengths.max() > width:
                starts = column.bounds[1:] - kept if self.keeps_end else column.bounds[:-1]
                column = column.stretches(starts, kept)
            padded[name] = spread(column.values, mask)
        if self.targets:
            following = np.roll(padded["items"][mask], -1)
            following[np.cumsum(kept)[kept > 0] - 1] = batch["label"][kept > 0]
            padded["targets"] = spread(following, mask)
        return batch | padded | {self.length: kept, self.mask: mask.astype(np.int32)}


def spread(values: np.ndarray, mask: np.ndarray, filler: int = 0) -> np.ndarray:
    """An array with the values where the mask is set, and the filler elsewhere."""
    shape = (*mask.shape, *values.shape[1:])
    array = np.full(shape, filler, values.dtype) if filler else np.zeros(shape, values.dtype)
    array[mask] = values
    return array


def pad_collate(
    examples: Sequence[Mapping[str, Any]],
    max_length: int | None = None,
    side: Side = "right",
    targets: bool = False,
) -> dict[str, np.ndarray]:
    """One batch of NumPy arrays, as `padded_batch` makes it. It does not import TensorFlow.

    Pass it as `collate_fn` to a PyTorch DataLoader, or as `batch_fn` to Grain's `batch`.
    """
    if not len(examples):
        raise IngestError("`pad_collate` needs at least one example.")
    padding = Padding.of(examples[0], max_length, side, targets)
    batch: dict[str, Any] = {}
    for name in examples[0]:
        values = [example[name] for example in examples]
        if padding.has_steps(name, values[0]):
            batch[name] = values
        elif isinstance(values[0], bytes | str):
            batch[name] = np.array(values, object)
        elif name in _FRAMES_LISTS:
            column = Ragged.of(values)
            mask = np.arange(column.lengths.max()) < column.lengths[:, None]
            batch[name] = spread(column.values, mask, -(name in CLASS_LISTS))
        else:  # A data source gives a float32 feature as a Python float.
            batch[name] = np.array(values, np.float32 if type(values[0]) is float else None)
    return padding.apply(batch)

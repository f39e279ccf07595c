"""Which frames of a video make its clips."""

import dataclasses
from typing import Any

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.reading import arguments, crops

# Some containers round frame times to milliseconds, so a frame may be stamped this much too late.
_LATE_SECONDS = 0.001


@dataclasses.dataclass(frozen=True)
class Sampling:
    """ClipDecoder's arguments about time. `clips` is how many to spread over the video."""

    num_frames: int | None
    stride: int
    mode: str
    fps: float | None
    clips: int

    @classmethod
    def checked(cls, num_frames: Any, stride: Any, mode: Any, fps: Any, clips: int) -> "Sampling":
        self = cls(
            None if num_frames is None else arguments.whole("num_frames", num_frames),
            arguments.whole("stride", stride),
            arguments.choice("mode", mode, ("center", "random", "uniform", "segments")),
            None if fps is None else arguments.positive("fps", fps),
            clips,
        )
        if self.num_frames is None and (mode == "segments" or clips > 1):
            needing = "`views` with several clips" if clips > 1 else '`mode="segments"`'
            raise IngestError(f"{needing} needs a `num_frames`: None is the whole video.")
        if self.fps and self.stride != 1:
            raise IngestError("`fps` and `stride` both set the step between frames. Give one.")
        if self.fps and self._spans_video:
            raise IngestError(
                f'`mode="{mode}"` spreads the frames over the whole video, so it cannot keep to '
                '`fps`. Use "center" or "random".'
            )
        return self

    @property
    def is_random(self) -> bool:
        return self.mode in ("random", "segments")

    @property
    def num_draws(self) -> int:
        return self.num_frames if self.num_frames and self.mode == "segments" else 1

    @property
    def _spans_video(self) -> bool:
        return self.mode in ("uniform", "segments")

    def by_count(self, xp: Any, count: Any, draws: Any) -> Any:
        """Frame numbers [clips, frames], in float64 through `xp` as in reading/crops.py."""
        if self.num_frames is None:
            stride = 1 if self._spans_video else self.stride
            length = xp.asarray((count - 1) // stride + 1, dtype="int64")
            # TensorFlow's arange takes no length that is known only when the graph runs.
            return (xp.cumsum(xp.ones([1, length], dtype="float64"), axis=1) - 1) * stride
        steps = xp.arange(self.num_frames, dtype="float64")
        gaps = self.num_frames - 1
        if self.mode == "segments":
            clips = [self._in_parts(xp, steps, count, draws)]
        elif self.mode == "uniform" and self.clips > 1:
            places = (np.arange(self.clips) + 0.5) / self.clips
            clips = [self._in_parts(xp, steps, count, place) for place in places]
        elif self.mode == "uniform" and gaps:
            clips = [(2 * steps * (count - 1) + gaps) // (2 * gaps)]
        else:
            spare = xp.maximum(count - 1 - gaps * self.stride, 0)
            starts = crops.spread(spare, self.clips)
            if self.mode == "random":
                starts = [crops.anywhere(xp, spare, draws[0])]
            clips = [start + steps * self.stride for start in starts]
        # Whatever the mode, a video that is too short plays through and then holds its last frame.
        return xp.minimum(xp.maximum(xp.stack(clips), steps), count - 1)

    def by_time(self, times: np.ndarray, duration: float, draws: np.ndarray) -> np.ndarray:
        """Frame numbers [clips, frames]: those on show at steps of 1 / `fps` from a first frame."""
        assert self.fps
        interval = duration / len(times)
        late = min(_LATE_SECONDS, interval / 4)

        def on_show(seconds: Any) -> np.ndarray:
            return np.asarray(np.searchsorted(times, seconds + late, side="right") - 1)

        if self.num_frames is None:
            count = max(np.ceil((duration - late) * self.fps), 1)
            return on_show(np.arange(count) / self.fps)[None]
        offsets = np.arange(self.num_frames) / self.fps
        spare = max(times[-1] - offsets[-1], 0)
        if self.mode == "random":
            # The last possible start is on show for a while too, or it would never be drawn.
            last = times[on_show(spare)]
            starts = np.minimum(draws[:1] * (last + interval), last)
        else:
            starts = np.linspace(0, spare, self.clips) if self.clips > 1 else np.array([spare / 2])
        return on_show(times[on_show(starts)][:, None] + offsets)

    def _in_parts(self, xp: Any, steps: Any, count: Any, places: Any) -> Any:
        """One frame from each of `num_frames` equal parts. `places` in [0, 1) says which."""
        first, end = steps * count // self.num_frames, (steps + 1) * count // self.num_frames
        return first + xp.floor(places * (end - first))

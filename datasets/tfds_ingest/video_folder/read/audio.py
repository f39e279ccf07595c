"""Reads a stretch of a stored MP4's sound."""

import io
import math
from collections.abc import Sequence

import av
import numpy as np

# AAC frames overlap, and a resampler looks both ways, so both get this much to settle on.
_MARGIN_SECONDS = 0.1
# The index has all that we need, so FFmpeg need not decode anything to learn about the file.
_NO_PROBING = {"probesize": "32", "analyzeduration": "0", "skip_frame": "all"}


def read(data: bytes, starts: Sequence[float], count: int, rate: int) -> np.ndarray:
    """Mono float32 [starts, count], with zeros where there is no sound."""
    result = np.zeros((len(starts), count), np.float32)
    with av.open(io.BytesIO(data), "r", format="mp4", options=_NO_PROBING) as container:
        if not container.streams.audio:
            return result
        stream = container.streams.audio[0]
        stream.codec_context.options = {}
        for samples, start in zip(result, starts, strict=True):
            own_rate = stream.codec_context.rate
            # A margin that is whole samples at both rates shifts nothing.
            common = math.gcd(rate, own_rate)
            units = math.ceil(_MARGIN_SECONDS * common)
            margin, lead = units * own_rate // common, units * rate // common
            first = round(start * own_rate) - margin
            own = _decode(container, stream, first, math.ceil(count * own_rate / rate) + 2 * margin)
            samples[:] = _resample(own, own_rate, rate)[lead : lead + count]
    return result


def _decode(
    container: av.container.InputContainer, stream: av.AudioStream, first: int, count: int
) -> np.ndarray:
    """`count` samples at the stream's own rate, from sample `first`, which may be negative."""
    samples = np.zeros(count, np.float32)
    assert stream.time_base
    samples_a_tick = stream.codec_context.rate * stream.time_base
    container.seek(math.floor(first / samples_a_tick), stream=stream)
    for frame in container.decode(stream):
        at = round((frame.pts or 0) * samples_a_tick) - first
        if at >= count:
            break
        mono = frame.to_ndarray().mean(axis=0)[max(-at, 0) : count - at]
        samples[max(at, 0) :][: len(mono)] = mono
    return samples


def _resample(samples: np.ndarray, own_rate: int, rate: int) -> np.ndarray:
    if rate == own_rate:
        return samples
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate = own_rate
    # The graph is freed only by the garbage collector. In a forked child, that would wait for ever
    # on the threads of the parent.
    resampler = av.AudioResampler("flt", "mono", rate, threads=1)
    frames = [*resampler.resample(frame), *resampler.resample(None)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])

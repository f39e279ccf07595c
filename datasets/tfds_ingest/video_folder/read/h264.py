"""Decodes chosen frames of a stored MP4, and only the other frames that they are predicted from."""

import collections
from collections.abc import Iterator

import av
import numpy as np

from tfds_ingest.reading import pictures
from tfds_ingest.reading.spares import Spares
from tfds_ingest.video_folder.read.mp4 import Index

_decoders = Spares(lambda: pictures.strict_decoder("h264"))


def decode(data: bytes, index: Index, numbers: np.ndarray) -> Iterator[av.VideoFrame]:
    """Yields the frames with these ascending numbers, and raises if one does not come."""
    expected = collections.deque(index.samples[numbers].tolist())
    with _decoders.lend() as decoder:
        if not decoder.is_open:
            decoder.extradata = index.setup
        for packets in _groups(data, index, set(expected)):
            # A group at a time, so that decoder and scaler take fewer turns at the caches.
            for frame in [frame for packet in packets for frame in decoder.decode(packet)]:
                found = frame.format.name, frame.height, frame.width
                if frame.is_corrupt or found != ("yuv420p", index.height, index.width):
                    raise ValueError("a frame is damaged, or is not of the kind that we store")
                if expected and frame.pts == expected[0]:
                    expected.popleft()
                    yield frame
        if expected:
            raise ValueError(f"frame {numbers[-len(expected)]} is missing")
        decoder.flush_buffers()


def _groups(data: bytes, index: Index, wanted: set[int]) -> Iterator[list[av.Packet | None]]:
    """From each key frame as far as the last wanted sample after it, then None to finish."""
    ordered = sorted(wanted)
    keys = index.keys[np.searchsorted(index.keys, ordered, side="right") - 1].tolist()
    view, parameters = memoryview(data), _parameter_sets(index.setup)
    for key, last in dict(zip(keys, ordered, strict=True)).items():
        span, packets = slice(key, last + 1), list[av.Packet | None]()
        places = zip(index.offsets[span].tolist(), index.sizes[span].tolist(), strict=True)
        for sample, (offset, size) in enumerate(places, key):
            if sample in wanted or not _is_disposable(data[offset + 4]):
                packet = pictures.packet_of(parameters + view[offset : offset + size])
                packet.pts, parameters = sample, b""
                packets.append(packet)
        yield packets
    yield [None]


def _is_disposable(nal_header: int) -> bool:
    """Whether this is a slice (type 1) that no other frame refers to (nal_ref_idc 0)."""
    return nal_header == 1


def _parameter_sets(setup: bytes) -> bytes:
    """The one SPS and one PPS of an avcC box, in the form that resets a decoder between videos."""
    sps_end = 8 + int.from_bytes(setup[6:8])
    pps_end = sps_end + 3 + int.from_bytes(setup[sps_end + 1 : sps_end + 3])
    units = setup[8:sps_end], setup[sps_end + 3 : pps_end]
    return b"".join(len(unit).to_bytes(4) + unit for unit in units)

"""Tells a video file that was cut short from one whose header merely miscounts its frames.

FFmpeg takes the end of the file for the end of the video. The containers below also state their
length in bytes, which an interrupted copy or download falls short of.
"""

from typing import IO

_ISO_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"wide", b"free", b"skip")
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_ASF, _ASF_FILE_PROPERTIES = bytes.fromhex("3026b275"), bytes.fromhex("a1dcab8c47a9cf118ee4")


def declared_size(file: IO[bytes], size: int) -> int:
    """The length in bytes that the file claims, or 0 if it claims none."""
    head = file.read(4096)
    if head[:4] == b"RIFF":
        return _riff_end(file, size)
    if head[4:8] in _ISO_BOXES:
        return _iso_end(file, size)
    if head[:4] == _MATROSKA and (at := head.find(_SEGMENT) + 4) > 3 and any(head[at : at + 1]):
        width = 9 - head[at].bit_length()
        unknown = (1 << 7 * width) - 1  # A recording that was streamed.
        length = int.from_bytes(head[at : at + width]) & unknown
        return 0 if length == unknown else at + width + length
    if head[:4] == _ASF and (at := head.find(_ASF_FILE_PROPERTIES)) > 0:
        is_broadcast = any(byte & 1 for byte in head[at + 88 : at + 89])
        return 0 if is_broadcast else int.from_bytes(head[at + 40 : at + 48], "little")
    if head[:4] == b"OggS":
        return _ogg_end(file, size)
    if head[:1880:188] == b"G" * 10:  # A transport stream is made of whole 188-byte packets.
        return size + -size % 188
    return 0


def _ogg_end(file: IO[bytes], size: int) -> int:
    end = 0
    while end < size:
        file.seek(end)
        header = file.read(27)
        if header[:4] != b"OggS":
            break
        end += 27 + header[-1] + sum(file.read(header[-1]))
    return end


def _riff_end(file: IO[bytes], size: int) -> int:
    end = 0
    while end < size:  # An AVI file over 1 GB has several chunks.
        file.seek(end + end % 2)
        header = file.read(8)
        length = int.from_bytes(header[4:], "little")
        if header[:4] != b"RIFF" or length in (0, 0xFFFFFFFF):
            break
        end += end % 2 + 8 + length
    return end


def _iso_end(file: IO[bytes], size: int) -> int:
    end = 0
    while end < size:
        file.seek(end)
        header = file.read(16)
        length = int.from_bytes(header[:4])
        if length == 1:
            length = int.from_bytes(header[8:])
        # What follows the video, such as a camera's own trailer, may be anything.
        if length < 8 or (end + length > size and header[4:8] not in (b"mdat", b"moov", b"moof")):
            break
        end += length
    return end

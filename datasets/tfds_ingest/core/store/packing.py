"""Compresses records for the cache, so that it is about as large as the compressed shards."""

from collections.abc import Callable

from tfds_ingest.files.archives.unpacking import zstd

# No serialized example begins so, and a cache may therefore hold records of both kinds.
_MAGIC = b"\x28\xb5\x2f\xfd"


def packer() -> Callable[[bytes], bytes]:
    """A function that compresses one record. It is not for several threads."""
    compressor = zstd().ZstdCompressor(1)
    return lambda record: compressor.compress(record, compressor.FLUSH_FRAME)


def unpack(record: bytes) -> bytes:
    """A record as it was made, whether or not it was packed."""
    return zstd().decompress(record) if record.startswith(_MAGIC) else record

"""What `encode` is given beside its work item."""

import io
from collections.abc import Callable, Mapping
from typing import IO, Any

from etils import epath

from tfds_ingest.errors import BadInput, raise_if_fault
from tfds_ingest.files import folders
from tfds_ingest.files.tree import Tree


class Job:
    """The surroundings of one call of `encode`.

    Attributes:
      config: The builder's options.
      heartbeat: Call it during slow work to show progress, which restarts `timeout_s`. Yielding
        an example does so too.
      note: Set it to a small JSON value to hand that to `Plan.summarize`.
      fingerprint: Set it to a few hundred bytes at most, to hand those to `Plan.settle`.
    """

    def __init__(
        self,
        config: Any,
        tree: Tree | str,
        heartbeat: Callable[[], None] = lambda: None,
        at_hand: Mapping[str, bytes] | None = None,
    ):
        self.config = config
        self.heartbeat = heartbeat
        self.note: Any = None
        self.fingerprint = b""
        self.warnings: list[str] = []
        self._tree = Tree(tree) if isinstance(tree, str) else tree
        self._at_hand = at_hand or {}  # Contents that core has just read.

    def path(self, name: str) -> epath.Path:
        """The full path of a file in the source.

        One in an archive or a bucket gets a local copy, deleted some time after the call of
        `encode` ends. `open` and `read_bytes` mostly do without that.
        """
        try:
            return epath.Path(self._tree.path(name))
        except OSError as error:
            raise self._unreadable(name, error) from error

    def size(self, name: str) -> int:
        """The bytes in a file of the source, or -1 if it is missing."""
        return len(self._at_hand[name]) if name in self._at_hand else self._tree.stat(name).size

    def open(self, name: str) -> IO[bytes]:
        """A file of the source, seekable and binary. Raises BadInput if it cannot be opened."""
        if name in self._at_hand:
            return io.BytesIO(self._at_hand[name])
        try:
            return self._tree.open(name)
        except OSError as error:
            raise self._unreadable(name, error) from error

    def read_bytes(self, name: str) -> bytes:
        """The contents of a file in the source. Raises BadInput if it cannot be read."""
        if name in self._at_hand:
            return self._at_hand[name]
        try:
            return self._tree.read(name)
        except OSError as error:
            raise self._unreadable(name, error) from error

    def warn(self, message: str) -> None:
        """Adds a warning about this input to the report."""
        if message not in self.warnings:
            self.warnings.append(message)

    def _unreadable(self, name: str, error: OSError) -> BadInput:
        raise_if_fault(error, folders.join(self._tree.root, name))
        return BadInput(f"cannot be read: {error.strerror or error}")

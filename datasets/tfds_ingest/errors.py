"""The failures that a user or a store can cause. Any other exception is a bug."""

import errno
from collections.abc import Sequence

# What says nothing against the file itself: a disk, a mount or this machine has failed.
_FAULTS = {
    *(errno.EIO, errno.ENXIO, errno.ENODEV, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN),
    *(errno.ENOTCONN, errno.ECONNABORTED, errno.ECONNREFUSED, errno.ECONNRESET),
    *(errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
    *(errno.EACCES, errno.EPERM),  # As a bucket's 403: the file itself may be good.
}


class IngestError(ValueError):
    """A mistake that stops the work. The message names the cause and the remedy."""


class BadInput(IngestError):
    """One input cannot be used. The message is the reason; whoever records it adds the name."""


class StorageFault(IngestError):
    """A disk or a store failed. The input may be good, so it is not skipped: the build fails."""


def raise_if_fault(error: OSError, path: object) -> None:
    """Raises StorageFault if the error is the storage's, and not the file's."""
    if error.errno in _FAULTS:
        raise StorageFault(
            f"The storage failed on {path}: {error.strerror}. Check the disk, the mount and "
            "the permissions, and run the same command, which keeps the finished work."
        ) from error


def raise_any_fault(error: BaseException | None) -> None:
    """Raises the StorageFault that this error is, or that a library wrapped in it."""
    while error and not isinstance(error, StorageFault):
        error = error.__cause__ or error.__context__
    if error:
        raise error


def stop_for(doubts: Sequence[str]) -> None:
    """Raises one error that lists every doubt, if there is any."""
    distinct = list(dict.fromkeys(doubts))
    if len(distinct) == 1:
        raise IngestError(distinct[0])
    if distinct:
        listed = [f"{number}. {doubt}" for number, doubt in enumerate(distinct, 1)]
        raise IngestError("\n".join([f"{len(listed)} things must be settled first.", *listed]))


def some_of(names: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """Joins the first few names for a message, and counts the rest."""
    shown = [str(name) for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"and {len(names) - limit:,} more")
    return separator.join(shown)

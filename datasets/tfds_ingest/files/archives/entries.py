"""What the readers of tar and zip directories yield and raise."""

from typing import NamedTuple

# The target given to a device, a pipe or a dangling hard link, which then lists as a broken link.
NOWHERE = "/"


class Entry(NamedTuple):
    """A file or a link, under the name that the archive spells. See `members.Member`."""

    name: str
    offset: int = 0
    length: int = 0
    codec: str = ""
    size: int = 0
    crc: int | None = None
    link: str | None = None
    is_hard_link: bool = False


class Refused(Exception):
    """An archive that may be sound, but is not read. The message goes on from its name."""


class Damaged(Exception):
    """The bytes are not what the format promises. Whoever knows the archive's name adds it."""

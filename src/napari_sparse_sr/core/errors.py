"""The errors and warnings that callers may want to tell apart.

Any other bad input raises a plain `ValueError`, whose one line names the cause and the way out.
"""


class Cancelled(Exception):
    """The caller's `cancel` event was set."""


class TooLarge(MemoryError, ValueError):
    """The result would not fit in memory."""


class Notice(UserWarning):
    """A run did something that its caller should know of, such as repeating a mask's values."""

"""Errors that a user can act on. The command line prints them without a traceback."""


class MrcError(Exception):
    """Something went wrong, and the message says what to do."""


class BadInput(MrcError, ValueError):
    """A file, setting or argument cannot be used as it is."""


class Unavailable(MrcError):
    """A benchmark file or an encoder cannot be had on this machine."""


class Diverged(MrcError):
    """Training reached a loss or a gradient that is not a finite number."""

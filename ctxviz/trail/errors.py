"""The one error that commands and pages show to users."""


class Unusable(ValueError):
    """The input or the request cannot be used. The message says why, and what to do."""

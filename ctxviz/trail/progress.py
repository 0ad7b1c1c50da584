"""How long work tells a page or a terminal where it has got to."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Takes what is being done, how much is done, and how much there is."""


def silently(activity: str, done: int, total: int) -> None:
    pass

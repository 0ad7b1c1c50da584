"""A tiny file that changes whenever a watched path does.

Asking Streamlit anything makes the browser lay out the whole page again. Fetching a file costs next to
nothing, so an idle page does that, and asks only when the file has changed.
"""

import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxviz.ui import watch

NAME = "pulse.txt"
_SECONDS = 0.1


@cache
def directory() -> TemporaryDirectory[str]:
    home = TemporaryDirectory(prefix="pulse-of-ctxviz-")
    Path(home.name, NAME).write_text("0" * 20)
    threading.Thread(target=_beat, args=[Path(home.name, NAME)], daemon=True).start()
    return home


def _beat(file: Path) -> None:
    written = None
    while True:
        if (now := watch.signature()) != written:
            # In place, so that its size holds while it is served. If this fails, pages are only slower.
            with suppress(OSError), file.open("r+") as stream:
                stream.write(f"{time.time_ns():020}")
            written = now
        time.sleep(_SECONDS)

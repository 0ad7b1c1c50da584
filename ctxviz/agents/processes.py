"""Start and end the processes that load deepagents on another's behalf."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil


def spawn(module: str, *arguments: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
    """Run a module that takes orders on its standard input, which closes when this process ends.

    multiprocessing would run the main module again, and under Streamlit that is the page.
    """
    return subprocess.Popen(
        # -P: a file in the working directory must not stand in for a library.
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent, whose exit then ends this.
    )


def end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        kill_children(process.pid)
        process.kill()
    with suppress(OSError), process:  # Closes the pipes, and waits.
        pass


def kill_children(pid: int) -> None:
    """End whatever a process's tools have started."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()

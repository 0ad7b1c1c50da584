"""`ctxviz record`: run an unchanged script, and record every LangChain agent in it."""

import atexit
import heapq
import os
import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
lazy from multiprocessing import current_process

import click
lazy from langchain_core.tracers.context import register_configure_hook

from ctxviz.cli.output import note, note_how_to_open
from ctxviz.recording.events import SUFFIX
from ctxviz.recording.trails import Recordings
from ctxviz.trail import wording
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import count
from ctxviz.trail.trail import Trail
lazy from ctxviz.recording.recorder import Recorder

_EARLIER_RECORDINGS = 20
"""How many are read to see whether a thread goes on. A folder may hold thousands."""


class _Everywhere:
    """Gives every LangChain call of this process the recorder, and of any process that unpickles it."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # A value that is set would be lost in new threads. A default is not.
        register_configure_hook(ContextVar("ctxviz_recorder", default=recorder), inheritable=True)

    def __reduce__(self) -> tuple[type[_Everywhere], tuple[Recorder]]:
        return _Everywhere, (self._recorder,)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="offload",
    show_default=True,
    help=f"Where to record: the folder that holds the agent's {wording.RESULTS}/, if it has one.",
)
@click.option("--window", type=int, metavar="TOKENS", help="The model's window, if the script sets its own.")
@click.argument("script", type=click.Path(exists=True, dir_okay=False))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def command(folder: Path, window: int | None, script: str, args: tuple[str, ...]) -> None:
    """Run a Python script and record its agents. Its output and exit status pass through."""
    policy = None if window is None else Policy(window=window)
    if policy:
        policy.check()
    recorder = Recorder(folder, name=Path(script).stem, policy=policy)
    # multiprocessing pickles this mapping into each process that it starts, and has no public hook for that.
    current_process()._config["ctxviz"] = _Everywhere(recorder)  # type: ignore[attr-defined]
    # At exit, so as to come after the script's own threads and exit handlers.
    atexit.register(_say_where, recorder.folder, time.time(), os.getpid())
    _run_as_main(script, args)


def _run_as_main(script: str, args: tuple[str, ...]) -> None:
    path = Path(script).absolute()
    sys.argv = [script, *args]
    sys.path[0] = str(path.resolve().parent)
    # Unlike runpy's, this module stays in place for threads that outlive the script's last line.
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = str(path)
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        # Reported as Python would, without our frame, and never mistaken for an error of ours.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


def _say_where(folder: Path, started: float, pid: int) -> None:
    if pid != os.getpid():
        return  # A forked child of the script.
    trails = _trails_since(folder, started)
    if not trails:
        note(
            f"ctxviz: no call was recorded in {folder}. Only the script's own LangChain chat models are seen."
        )
        return
    calls = sum(call.started >= started for trail in trails for call in trail.calls)
    note(f"ctxviz: recorded {count(calls, 'call')} of {count(len(trails), 'trail')} in {folder}")
    if any(trail.started < started for trail in trails):
        note("They follow earlier calls with the same thread id.")
    if not any(trail.policy and trail.policy.window for trail in trails):
        note("The model's window is not known. To chart it, pass --window TOKENS next time.")
    note_how_to_open(folder)
    cited = [
        piece in trail.cited_files
        for trail in trails
        for piece, call in trail.first_seen.items()
        if piece.cites and call.started >= started
    ]
    if cited and not any(cited):
        note(
            "The files that its previews and summaries cite never appeared in that folder, so they cannot be"
            " audited. If the agent keeps them on disk, pass --dir with its backend's root_dir: the folder"
            f" that holds {wording.RESULTS}/. With a state or store backend, links open the recorder's copy."
        )


def _trails_since(folder: Path, started: float) -> list[Trail]:
    written = {}
    for path in (folder / wording.TRAILS).glob(f"*{SUFFIX}"):
        with suppress(OSError):
            written[path] = path.stat().st_mtime
    fresh = sum(at >= started for at in written.values())
    newest = heapq.nlargest(fresh + _EARLIER_RECORDINGS, written, key=written.__getitem__)
    recordings = Recordings()
    recordings.update({path.name: (path, 0) for path in newest})
    return [trail for trail in recordings.trails if trail.updated >= started]

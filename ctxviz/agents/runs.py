"""A run that ctxviz starts: its settings and its state, kept in its own folder."""

import os
import re
import secrets
import shutil
import time
from itertools import count
from pathlib import Path
from typing import Any, Literal

import msgspec
import psutil
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.files import write_atomically
from ctxviz.agents.providers import SCRIPTED, Provider, base_urls, check_model, provider_of
from ctxviz.agents.seal import seal
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.policy import Policy
from ctxviz.trail.text import encodable, headline

Status = Literal["starting", "running", "idle", "stopped", "failed", "interrupted"]

STATE = Path(wording.TRAILS, "run.json")
CHECKPOINTS = Path(wording.TRAILS, "checkpoints.db")
MAX_CALLS = 100
MAX_TOKENS = 1_000_000
_LARGEST_STATE = 1 << 20
_SCENARIO_DEFAULT = Policy()


class RunSpec(Struct, frozen=True):
    scenario: str
    """A name from the catalog, or the user's own agent as `path.py:agent` or `module:agent`."""
    model: str = SCRIPTED
    base_url: str = ""
    policy: Policy = _SCENARIO_DEFAULT
    """If left out, the scenario's own."""
    max_calls: int = MAX_CALLS
    """Each job (a script, a message or a compaction) stops at this many calls, whoever makes them."""
    max_tokens: int = MAX_TOKENS
    pace: float = 0.0
    """Seconds that the scripted model takes over a call, so that a run can be watched."""

    def __post_init__(self) -> None:
        if self.policy is _SCENARIO_DEFAULT and self.scenario in SCENARIOS:
            force_setattr(self, "policy", SCENARIOS[self.scenario].policy)

    @property
    def own_agent(self) -> bool:
        return self.scenario not in SCENARIOS

    @property
    def provider(self) -> Provider | None:
        """The one that a typed key is for."""
        return next(filter(None, map(provider_of, self.models)), None)

    @property
    def models(self) -> dict[str, str]:
        """The agent's model and the summariser, each with the base URL that applies to it."""
        return base_urls(self.model, self.policy.summariser, self.base_url)


class Check(Struct, frozen=True):
    """One of a scenario's claims, tested against the recorded trail."""

    claim: str
    held: bool
    detail: str = ""


class RunState(Struct, frozen=True):
    spec: RunSpec
    name: str
    thread: str
    """The id of the run's main trail. A scenario may record others beside it."""
    status: Status = "starting"
    activity: str = ""
    error: str = ""
    notice: str = ""
    checks: list[Check] = []
    draft: str = ""
    """The reply that is streaming in."""
    pid: int = 0
    pid_started: float = 0.0
    """Tells that process from a later one with the same id."""
    seal: str = ""

    @property
    def busy(self) -> bool:
        return self.status in ("starting", "running")

    @property
    def ours(self) -> bool:
        """Whether this user started the run. No other can be continued or deleted."""
        return secrets.compare_digest(self.seal.encode(), _seal(self.spec, self.thread).encode())


class Job(Struct, frozen=True):
    kind: Literal["play", "say", "compact"]
    text: str = ""


def create_run(home: str | Path, spec: RunSpec) -> Path:
    """Make a new subfolder of `home` for a run, or refuse settings that cannot work."""
    spec = _checked(spec)
    name = Path(spec.scenario.rpartition(":")[0]).name.removesuffix(".py") or spec.scenario
    stem = time.strftime("%Y%m%d-%H%M%S-") + re.sub(r"[^\w-]", "-", name)[:60]
    home = Path(home).expanduser().absolute()
    home.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        folder = home / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    (folder / wording.TRAILS).mkdir()
    thread = f"{name}-{secrets.token_hex(4)}"
    _write(folder, RunState(spec, name, thread, seal=_seal(spec, thread), **held_by(os.getpid())))
    return folder


def read_run(folder: str | Path) -> RunState | None:
    """None if the folder holds no run, or none that can be read."""
    state = _read(Path(folder))
    if state and state.busy and not _alive(state):
        return replace(state, status="interrupted", activity="", draft="")
    return state


def own_run(folder: str | Path) -> RunState:
    state = read_run(folder)
    if state is None or not state.ours:
        raise Unusable(
            "This is not a run that you started with ctxviz on this machine, so it can only be read."
            " Start a new run instead."
        )
    return state


def update_run(folder: Path, **changes: Any) -> None:
    if not (folder / STATE).is_file():
        return  # Taking the lock would bring back a deleted folder.
    with FileLock((folder / STATE).with_suffix(".lock")):
        if state := _read(folder):
            texts = {key: encodable(value) for key, value in changes.items() if isinstance(value, str)}
            _write(folder, replace(state, **(changes | texts)))


def rename_run(folder: str | Path, name: str) -> None:
    if read_run(folder) is None:
        raise Unusable("Only a run that ctxviz started can be renamed.")
    if not name.strip():
        raise Unusable("A run needs a name.")
    update_run(Path(folder), name=headline(name, 80))


def delete_run(folder: str | Path) -> None:
    if own_run(folder).busy:
        raise Unusable("This run is still going. Stop it first.")
    shutil.rmtree(folder)


def held_by(pid: int) -> dict[str, Any]:
    """The fields that say which process a run depends on."""
    return {"pid": pid, "pid_started": psutil.Process(pid).create_time()}


def _checked(spec: RunSpec) -> RunSpec:
    spec.policy.check()
    if spec.max_calls < 1 or spec.max_tokens < 1:
        raise Unusable("The caps on calls and tokens must be at least 1.")
    if not 0 <= spec.pace <= 60:
        raise Unusable("The pace is between 0 and 60 seconds a call.")
    for model, base_url in spec.models.items():
        check_model(model, base_url)
    if info := SCENARIOS.get(spec.scenario):
        if not info.available:
            raise Unusable(f'{info.name} needs an extra. In a clone, run: pip install ".[{info.extra}]"')
        return spec
    source, _, attribute = spec.scenario.rpartition(":")
    is_module = all(part.isidentifier() for part in source.split("."))
    if not attribute.isidentifier() or not (is_module or source.endswith(".py")):
        raise Unusable(
            f"There is no scenario {spec.scenario!r}. Choose one of {', '.join(SCENARIOS)}, or name your own"
            " agent as path/to/file.py:agent or module:agent."
        )
    if not source.endswith(".py"):
        return spec
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise Unusable(f"There is no file {path}.")
    return replace(spec, scenario=f"{path}:{attribute}")


def _seal(spec: RunSpec, thread: str) -> str:
    # Named fields only, so that a setting added later does not unseal older runs.
    fields = [thread, spec.scenario, spec.model, spec.base_url, spec.policy.summariser]
    return seal(msgspec.json.encode([*fields, spec.max_calls, spec.max_tokens]))


def _alive(state: RunState) -> bool:
    try:
        process = psutil.Process(state.pid)
        # The start time is derived from the clock, which may since have been nudged.
        return abs(process.create_time() - state.pid_started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error, ValueError, OverflowError:
        return False


def _read(folder: Path) -> RunState | None:
    path = folder / STATE
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_STATE:
            return None
        return msgspec.json.decode(path.read_bytes(), type=RunState)
    except OSError, ValueError, msgspec.DecodeError, RecursionError:
        return None


def _write(folder: Path, state: RunState) -> None:
    write_atomically(folder / STATE, msgspec.json.encode(state), folder / wording.TRAILS)

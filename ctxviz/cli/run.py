"""`ctxviz run`: a run without the dashboard."""

import sys
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

import click
import msgspec

from ctxviz.agents.catalog import SCENARIOS
from ctxviz.agents.providers import SCRIPTED, check_key
from ctxviz.agents.runs import MAX_CALLS, MAX_TOKENS, Job, RunSpec, RunState, create_run, own_run
from ctxviz.cli.output import note, note_how_to_open, say, say_json
from ctxviz.cli.policy_options import apply, policy_options
from ctxviz.recording.events import SUFFIX
from ctxviz.trail import wording
from ctxviz.trail.errors import Unusable
from ctxviz.trail.text import encodable
lazy from ctxviz.agents.runner import Runner  # Takes seconds, which --help and a mistake need not wait for.

COMPACT = "/compact"


@click.command(epilog="\b\nScenarios:\n" + "\n".join(f"  {s.name:18} {s.title}" for s in SCENARIOS.values()))
@click.argument("scenario")
@click.option("--model", default=SCRIPTED, show_default=True, metavar="PROVIDER:NAME", help="The model.")
@click.option("--base-url", default="", metavar="URL", help="Where the model's server is.")
@click.option(
    "--dir",
    "home",
    type=click.Path(file_okay=False, path_type=Path),
    default="offload",
    show_default=True,
    help="The run gets a new subfolder of this.",
)
@click.option("--say", "messages", multiple=True, help=f"A message to send next, or {COMPACT}. Repeatable.")
@policy_options
@click.option("--max-calls", default=MAX_CALLS, show_default=True, help="Cap for a script or a message.")
@click.option("--max-tokens", default=MAX_TOKENS, show_default=True, help="Likewise, in and out together.")
@click.option("--pace", default=0.0, metavar="SECONDS", help="Slow the scripted model down, to watch it.")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON.")
def command(
    scenario: str,
    model: str,
    base_url: str,
    home: Path,
    messages: tuple[str, ...],
    max_calls: int,
    max_tokens: int,
    pace: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Play a scenario, or chat with your own agent.

    SCENARIO is a name from the list below, path/to/file.py:agent or module:agent. Without --say,
    your own agent takes its messages from standard input, one a line.
    """
    policy = apply(RunSpec(scenario).policy, options)
    spec = RunSpec(scenario, model, base_url, policy, max_calls, max_tokens, pace)
    _refuse_what_cannot_apply(spec, bool(messages), any(value is not None for value in options.values()))
    folder = create_run(home, spec)
    note(f"Running {scenario}{'' if spec.own_agent else f' with the {model} model'} in {folder}")

    replies = []
    with closing(Runner(folder, own_run(folder))) as runner:
        for job in _jobs(messages, from_input=spec.own_agent and not messages):
            with redirect_stdout(sys.stderr):  # What a tool prints is no result.
                state = runner.do(job)
            if state.error:
                break
            if job.kind != "play":
                replies.append(runner.reply if job.kind == "say" else state.notice)
            if not as_json and replies:
                say(replies[-1])
            elif not as_json:
                _say_checks(state)
    if as_json:
        fields = ("name", "thread", "status", "error", "checks")
        outcome = {name: msgspec.to_builtins(getattr(state, name)) for name in fields}
        say_json({"folder": str(folder), "model": model, **outcome, "replies": replies})
    if any((folder / wording.TRAILS).glob(f"*{SUFFIX}")):
        note_how_to_open(folder)
    if state.error:
        raise Unusable(state.error)
    sys.exit(0 if all(check.held for check in state.checks) else 1)


def _refuse_what_cannot_apply(spec: RunSpec, has_messages: bool, has_policy: bool) -> None:
    if spec.own_agent and ":" in spec.scenario and (has_policy or spec.model != SCRIPTED or spec.base_url):
        raise Unusable("Your own agent brings its model and its settings. Change them in its code.")
    if spec.base_url and set(spec.models) == {SCRIPTED}:
        raise Unusable("--base-url needs a --model, such as openai-compatible:my-model.")
    if has_messages and not spec.own_agent and not SCENARIOS[spec.scenario].chats:
        raise Unusable(f"{spec.scenario} only plays its script, so --say does not apply.")
    for model, base_url in spec.models.items():
        check_key(model, base_url)


def _jobs(messages: tuple[str, ...], from_input: bool) -> Iterator[Job]:
    yield Job("play")
    if from_input and sys.stdin.isatty():
        note("Type a message and press Enter. Ctrl-D ends the chat.")
    for line in sys.stdin if from_input else messages:
        if text := encodable(line.strip()):
            yield Job("compact") if text == COMPACT else Job("say", text)


def _say_checks(state: RunState) -> None:
    for check in state.checks:
        mark, colour = ("ok    ", None) if check.held else ("FAILED", "red")
        say(f"{mark}  {check.claim}" + (f": {check.detail}" if check.detail else ""), colour)

"""The options that change a policy, shared by `run` and `replay`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import click
from msgspec.structs import replace

from ctxviz.trail.policy import KeepUnit, Policy

OFF = "none"
"""Switches a layer off. An option that was not given is None, and changes nothing."""

_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d+)?|\.\d+)([km%]?)")
_KEEP_UNITS: tuple[KeepUnit, ...] = ("messages", "tokens", "fraction")


def _amount(text: str) -> float:
    if not (match := _AMOUNT.fullmatch(re.sub(r"(?<=\d)[_,](?=\d{3})", "", text.strip().lower()))):
        raise ValueError(f"{text!r} is not an amount such as 20000, 20k or 85%.")
    number, suffix = float(match[1]), match[2]
    return number / 100 if suffix == "%" else round(number * {"": 1, "k": 1e3, "m": 1e6}[suffix], 6)


def _whole(text: str) -> int:
    if "%" in text or not (amount := _amount(text)).is_integer():
        raise ValueError(f"{text!r} is not a whole number.")
    return int(amount)


def _trigger(text: str) -> float:
    amount = _amount(text)
    if amount > 1 and ("%" in text or amount <= 100):
        raise ValueError(f"{text!r} is neither a share of the window, such as 85%, nor a count of tokens.")
    return amount


def _keep(text: str) -> tuple[KeepUnit, float]:
    unit = next((unit for unit in _KEEP_UNITS if unit in text), None)
    amount = _amount(text.replace(unit or "", "").strip(" :="))
    return unit or ("fraction" if amount < 1 or "%" in text else "messages"), amount


def _or_off(parse: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: OFF if text.lower() in (OFF, "off") else parse(text)


def _option(names: str, metavar: str, parse: Callable[[str], object], text: str) -> Callable[[Any], Any]:
    return click.option(*names.split(), metavar=f"{metavar}|{OFF}", type=_or_off(parse), help=text)


_OPTIONS = [
    _option("--window", "TOKENS", _whole, "What the model accepts. none: the model's own window."),
    _option("--offload-at", "TOKENS", _whole, "Store a larger tool result, and show the model a preview."),
    _option("--summarise-at --summarize-at", "85%|TOKENS", _trigger, "When old turns give way to a summary."),
    click.option(
        "--keep",
        metavar="AMOUNT",
        type=_keep,
        help="What a summary leaves in place: 10%, messages:6 or tokens:4000.",
    ),
    _option("--summariser --summarizer", "PROVIDER:NAME", str, "Another model to write summaries."),
    click.option("--compact-tool/--no-compact-tool", default=None, help="Let the agent compact for itself."),
    _option("--truncate-lines", "LINES", _whole, "Cut a longer tool result to its head and tail."),
    _option("--clear-at", "TOKENS", _whole, "Above this, clear all but the three newest tool results."),
    _option("--truncate-args-at", "TOKENS", _whole, "Above this, cut large arguments of old file writes."),
    _option("--sliding-window", "MESSAGES", _whole, "Show the model only the newest messages."),
]


def policy_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Adds a keyword argument for each field of a policy. Collect them with `**options`, for `apply`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def apply(base: Policy, options: Mapping[str, Any]) -> Policy:
    """The policy with the options that were given. Raises Unusable if it cannot work."""
    given = {name: options[name] for name in Policy.__struct_fields__ if options.get(name) is not None}
    changes = {name: None if value == OFF else value for name, value in given.items()}
    if given.get("summarise_at") == OFF:
        changes = {"summariser": None, "compact_tool": False, **changes}
    policy = replace(base, **changes)
    policy.check()
    return policy

"""A policy's form whose settings live in the URL, so that they survive a reload and can be bookmarked."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
import streamlit as st
from msgspec.structs import asdict

from ctxviz.trail.errors import Unusable
from ctxviz.trail.policy import Policy
from ctxviz.ui import url
from ctxviz.ui.policy_form import policy_form


@dataclass
class _Form:
    """A browser sends back the values that it last had, so a form cannot be set. It is replaced instead."""

    base: Policy
    start: Policy
    in_url: str
    entered: Policy | None = None
    key: str = field(default_factory=secrets.token_hex)


def linked_form(base: Policy, place: Mapping[str, object], columns: int) -> Policy:
    """The URL holds only what differs from `base`."""
    form: _Form | None = st.session_state.get("linked-form")
    linked = url.selection().policy
    if not form or (form.base, form.in_url) != (base, linked):
        form = st.session_state["linked-form"] = _Form(base, _with_changes(base, linked), linked)
    earlier, form.entered = form.entered, policy_form(form.start, form.key, columns)
    if earlier and earlier != form.entered:
        form.in_url = _changes_from(base, form.entered)
        url.go({"policy": form.in_url}, place)
    return form.entered


def _changes_from(base: Policy, policy: Policy) -> str:
    changed = {name: value for name, value in asdict(policy).items() if value != getattr(base, name)}
    return msgspec.json.encode(changed).decode() if changed else ""


def _with_changes(base: Policy, changes: str) -> Policy:
    """They come from a URL, which can hold anything. Those that cannot work are ignored."""
    try:
        policy = msgspec.convert(asdict(base) | msgspec.json.decode(changes, type=dict), Policy)
        policy.check()
    except msgspec.DecodeError, Unusable, RecursionError, OverflowError:
        return base
    return policy

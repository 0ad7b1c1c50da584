"""Choose what to run, with which model and settings, and start it."""

from itertools import islice

import streamlit as st

from ctxviz.agents.catalog import LAYERS, SCENARIOS
from ctxviz.agents.providers import COMPATIBLE, PROVIDERS, SCRIPTED, Provider, check_key
from ctxviz.agents.runs import MAX_CALLS, MAX_TOKENS, RunSpec
from ctxviz.agents.snippet import snippet
from ctxviz.trail.errors import Unusable
from ctxviz.trail.policy import Policy
from ctxviz.ui import controls, runs, url
from ctxviz.ui.panels import notice, show
from ctxviz.ui.policy_form import policy_form

_OWN = "own"
_WATCHABLE_PACE = 0.12


def scenario_cards(chosen: str = "", but: tuple[str, ...] = ()) -> None:
    offered = [info for info in SCENARIOS.values() if info.name not in but]
    show("scenarios", layers=LAYERS, scenarios=offered, chosen=chosen)


def new_run() -> None:
    """One row of controls. With the defaults, Start is all there is to press."""
    scenario = url.selection().scenario
    scenario = scenario if scenario in (*SCENARIOS, _OWN) else next(iter(SCENARIOS))
    choices = [*((info.title, name) for name, info in SCENARIOS.items()), ("Your own agent…", _OWN)]
    with st.container(horizontal=True, vertical_alignment="center"):
        controls.choose("Scenario", choices, scenario, lambda name: url.go({"scenario": name}), 250)
        if scenario == _OWN:
            hint = "path/to/file.py:agent or module:agent"
            target = st.text_input(
                "Your agent", key="own-agent", placeholder=hint, label_visibility="collapsed", width=340
            )
            with st.popover("Settings"):
                st.caption("Your agent keeps its own model and middleware.")
                calls, tokens = _caps()
                spec = RunSpec(target.strip(), max_calls=calls, max_tokens=tokens)
        else:
            model, base_url = _model()
            with st.popover("Settings"), st.container(key="wide-settings"):
                policy = policy_form(SCENARIOS[scenario].policy, scenario, columns=4)
                st.caption("These apply to subagents too. Empty a field to switch it off.")
                calls, tokens = _caps()
            # A scenario that needs an extra is not built on deepagents.
            with st.popover("Code", disabled=bool(SCENARIOS[scenario].extra)), st.container(key="wide-code"):
                _code(policy, model, base_url)
            spec = RunSpec(scenario, model, base_url, policy, calls, tokens, _WATCHABLE_PACE)
        st.button("Start", type="primary", on_click=runs.attempt, args=[lambda: _start(spec)], width=110)
        _earlier_runs()
    runs.show_refusal()


def introduction() -> None:
    chosen = url.selection().scenario or next(iter(SCENARIOS))
    st.subheader("Press Start to watch a real deepagents run, or choose what it should show", anchor=False)
    scenario_cards(chosen)
    runs.expect_start()


def _start(spec: RunSpec) -> None:
    if not runs.key_for(spec):
        for model, base_url in spec.models.items():
            check_key(model, base_url)
    url.go({"run": runs.start(spec)})


def _model() -> tuple[str, str]:
    name = st.selectbox(
        "Model",
        [SCRIPTED, *PROVIDERS],
        format_func=lambda name: (
            _describe(PROVIDERS[name]) if name in PROVIDERS else "Scripted model (no key needed)"
        ),
        key="provider",
        label_visibility="collapsed",
        width=280,
        persist_state="session",
    )
    if not (provider := PROVIDERS.get(name)):
        return SCRIPTED, ""
    with st.popover("Model and key"), st.container(width=420):
        model = st.text_input("Model name", provider.example, key=f"model-{name}", persist_state="session")
        hint = "http://localhost:8000/v1" if name == COMPATIBLE else "the provider's own"
        base_url = st.text_input("Base URL", placeholder=hint, key=f"url-{name}", persist_state="session")
        st.text_input(
            "API key",
            key="typed-key",
            type="password",
            autocomplete="off",
            placeholder="held in memory for this visit"
            if name in runs.typed_keys()
            else provider.key_variable,
            help="It stays in memory, for you alone, until you leave.",
            on_change=_take_key,
            args=[name],
        )
    return f"{name}:{model.strip()}", base_url.strip()


def _take_key(provider: str) -> None:
    # The field is emptied, so that the key is never sent back to a browser or shown by its eye button.
    runs.typed_keys()[provider], st.session_state["typed-key"] = st.session_state["typed-key"].strip(), ""


def _describe(provider: Provider) -> str:
    if not provider.installed:
        return f"{provider.label} (not installed)"
    if provider.has_key:
        return f"{provider.label} (key in the environment)"
    return f"{provider.label} (no key in the environment)" if provider.needs_key else provider.label


def _caps() -> tuple[int, int]:
    with st.container(horizontal=True):
        calls = st.number_input(
            "Stop after this many calls", 1, None, MAX_CALLS, 10, key="max-calls", persist_state="session"
        )
        tokens = st.number_input(
            "or this many tokens", 1, None, MAX_TOKENS, 100_000, key="max-tokens", persist_state="session"
        )
    return calls, tokens


def _code(policy: Policy, model: str, base_url: str) -> None:
    try:
        policy.check()
    except Unusable as error:
        notice(str(error), "bad")
    else:
        st.code(snippet(policy, model, base_url))


def _earlier_runs() -> None:
    entries = (e for e in runs.library().entries if e.run and e.thread == e.run.thread)
    choices = [(entry.label, entry.folder.name) for entry in islice(entries, controls.MOST_CHOICES)]
    if choices:
        st.space("stretch")
        controls.choose(
            "Resume an earlier run", choices, url.selection().run, lambda name: url.go({"run": name}), 300
        )

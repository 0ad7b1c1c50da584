"""Input context: a prompt and memory that every call pays for, and a skill that loads on demand."""

import re
from collections.abc import Iterator

from deepagents import create_deep_agent

from ctxviz.agents.conversation import Conversation
from ctxviz.agents.evidence import answered, check
from ctxviz.agents.runs import Check
from ctxviz.agents.safe_backend import safe_backend
from ctxviz.agents.scripted.script import Script, Seen, Steps, use
from ctxviz.agents.stage import Agent, Stage

CONVENTION = "Run the tests with `make check` before every commit."
MEMORY = f"""# Harbour, a parcel-tracking service

- {CONVENTION}
- Weights are whole grams, and times are UTC.
- The public API lives in api/, and changes to it need a deprecation period.
"""
SKILL_RULE = "Open the notes with the line: Fresh from the harbour"
SKILL = f"""---
name: release-notes
description: How this project writes release notes. Read it before writing any.
---
# Release notes

{SKILL_RULE}

Then list what a user can now do, one change a line, the largest first. Name no ticket and no
author. Put anything that breaks an existing client under its own heading, with the steps to
migrate. Keep the whole under 150 words.
"""
EVERYDAY = "How do I run this project's tests?"
SPECIAL = "Write the release notes for version 2.4, which adds delivery photos."


def build(stage: Stage) -> Agent:
    backend = safe_backend(stage.folder)
    for path, text in ("/AGENTS.md", MEMORY), ("/skills/release-notes/SKILL.md", SKILL):
        if backend.read(path).error:  # The agent may have edited its memory since.
            backend.write(path, text)
    return create_deep_agent(
        **stage.settings(backend, skills=["/skills/"]),
        memory=["/AGENTS.md"],
        system_prompt="You help the developers of Harbour. Answer briefly.",
    )


def play(talk: Conversation) -> Iterator[Check]:
    everyday = talk.say(EVERYDAY)
    calls_before = len(talk.evidence().trail.calls)
    special = talk.say(SPECIAL)

    run = talk.evidence()
    remembered = run.saw(CONVENTION, run.calls)
    detail = f"It is in {len(remembered)} of {len(run.calls)} calls."
    yield check("AGENTS.md is in every call", remembered == run.calls, detail, detail)
    parts = run.calls[0].parts
    split = ", ".join(f"{kind} {tokens:,}" for kind, tokens in parts.items())
    whole = parts.keys() >= {"system", "memory", "skills", "schema"}
    yield check("The fixed cost splits into prompt, memory, skills and schemas", whole, split, split)
    first = next((call.number for call in run.saw(SKILL_RULE)), 0)
    missed = "It was read before it was needed." if first else "The skill was never read."
    yield check(
        "The skill's body loads only when needed", first > calls_before, missed, f"From call {first}."
    )
    yield answered("The agent follows its memory", everyday, "make check")
    yield answered("It follows the skill", special, "Fresh from the harbour")
    yield run.nothing_lost()


# What the scripted model does with each request. A real model decides for itself.


def _from_memory(seen: Seen) -> Steps:
    yield from ()
    rule = re.search(r"Run the tests .*", seen.system)
    return rule[0] if rule else "My memory does not say."


def _with_skill(seen: Seen) -> Steps:
    path = re.search(r"/skills/release-notes/\w+\.md", seen.system)
    skill = (yield use("read_file", file_path=path[0])) if path else ""
    opening = re.search(r"with the line: (.*)", skill)
    return f"{opening[1] if opening else 'Version 2.4'}\n\nYou can now see a photo of each delivery."


SCRIPTS: dict[str, Script] = {EVERYDAY: _from_memory, SPECIAL: _with_skill}

"""The system prompt and tool schemas of a recorded call, as they would be under another policy."""

import json
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ctxviz.agents.layers_recipe import COMPACTION_GUIDANCE
from ctxviz.agents.replay.stand_in import Fixed
from ctxviz.trail import wording
from ctxviz.trail.messages import Kind, Message, Piece


@dataclass
class Prompt:
    sent: Fixed
    system: SystemMessage | None
    """What summarisation counts. Skills, memory and the advice on compacting are added after it."""
    tools: list[BaseTool | dict[str, Any]]


def prompt_under(recorded: Fixed, compact_tool: BaseTool | None) -> Prompt:
    sent = [part for part in recorded if compact_tool or not _is_for_compaction(*part)]
    if compact_tool and sent and not any(piece.name == wording.COMPACT_TOOL for piece, _ in sent):
        system = [part for part in sent if part[0].kind != "schema"]
        guidance = _part("system", Message("system", f"\n\n{COMPACTION_GUIDANCE}"), continues=bool(system))
        schema = Message("system", json.dumps(convert_to_openai_tool(compact_tool)), name=compact_tool.name)
        sent = [*system, guidance, *sent[len(system) :], _part("schema", schema)]
    text = "".join(m.text for piece, m in sent if piece.kind == "system" and not _is_for_compaction(piece, m))
    tools = [_as_counted(message) for piece, message in sent if piece.kind == "schema"]
    return Prompt(sent, SystemMessage(text) if text else None, [*tools])


def _is_for_compaction(piece: Piece, message: Message) -> bool:
    if piece.kind == "schema":
        return piece.name == wording.COMPACT_TOOL
    return piece.kind == "system" and piece.continues and wording.COMPACT_TOOL in message.text


def _part(kind: Kind, message: Message, continues: bool = False) -> tuple[Piece, Message]:
    return Piece(b"", kind, "system", message.tokens, name=message.name, continues=continues), message


def _as_counted(schema: Message) -> dict[str, Any]:
    """LangChain counts a tool without OpenAI's wrapper, and with the titles that it strips before sending."""
    try:
        tool = dict((sent := json.loads(schema.text)).get("function") or sent)
        parameters = tool.get("parameters") or tool.get("input_schema") or {}
        for name, parameter in parameters.get("properties", {}).items():
            parameter.setdefault("title", name.replace("_", " ").title())
    except ValueError, TypeError, AttributeError, RecursionError:
        return {"description": schema.text}
    return tool

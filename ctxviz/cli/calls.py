"""`ctxviz calls`: tokens per call, or what one call saw."""

import click
import msgspec

from ctxviz.analysis.tables import call_rows, calls_csv
from ctxviz.cli.output import say, say_json, table
from ctxviz.cli.shared import json_option, open_trail, short_lived, thread_option, title
from ctxviz.trail.calls import Call
from ctxviz.trail.messages import Message
from ctxviz.trail.text import printable
from ctxviz.trail.trail import Trail


@click.command()
@click.argument("path")
@click.option("--call", "number", type=int, metavar="N", help="Print the messages that this call saw.")
@thread_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV, safe to open in a spreadsheet.")
@short_lived()
def command(path: str, number: int | None, thread: str | None, as_json: bool, as_csv: bool) -> None:
    """List the tokens of each call in a trail."""
    if as_csv and (as_json or number is not None):
        raise click.UsageError("--csv prints the table of calls, so it goes with neither --json nor --call.")
    _, trail = open_trail(path, thread)
    if number is not None:
        _say_call(trail, trail.call(number), as_json)
    elif as_csv:
        click.echo(printable(calls_csv(trail).replace("\r\n", "\n")).encode(), nl=False)
    elif as_json:
        say_json({"thread": trail.id, "name": trail.name, "calls": msgspec.to_builtins(call_rows(trail))})
    else:
        say(title(trail))
        rows = call_rows(trail)
        table(
            ["Call", "Agent", "Kind", "Input", "", "Output", "What happened"],
            [
                [
                    r.number,
                    r.agent,
                    r.kind,
                    r.input_tokens,
                    "~" * r.estimated,
                    r.output_tokens,
                    r.error or r.event,
                ]
                for r in rows
            ],
        )
        if any(row.estimated for row in rows):
            say("~ an estimate: no usage was reported")


def _say_call(trail: Trail, call: Call, as_json: bool) -> None:
    messages: list[Message] = []
    tools = []
    for piece, message in trail.messages(list(call.input)):
        if piece.kind == "schema":
            tools.append(message)
        elif piece.continues and messages:
            messages[-1] = Message("system", [*messages[-1].content, *message.content])
        else:
            messages.append(message)
    if as_json:
        listed = [
            {
                "role": m.role,
                "text": m.text,
                "tool_calls": [msgspec.structs.asdict(each) for each in m.tool_calls],
                "tool_call_id": m.call_id or None,
            }
            for m in messages
        ]
        say_json({"messages": listed, "tools": [{"name": tool.name, "schema": tool.text} for tool in tools]})
        return
    say(f"{title(trail)}, call {call.number}: {'~' * call.estimated}{call.input_tokens:,} tokens")
    if tools:
        say(f"Tools: {', '.join(tool.name for tool in tools)}")
    for message in messages:
        say(f"\n── {message.role} {message.name}".rstrip(), "cyan")
        say(message.shown)

"""The `ctxviz` command. Each subcommand is a module, loaded only when it is asked for."""

from importlib import import_module
from typing import Any

import click

from ctxviz.cli.output import note
from ctxviz.trail.errors import Unusable

COMMANDS = ["ui", "run", "record", "calls", "audit", "find", "restore", "replay", "threads"]
UNUSABLE = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ctxviz.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click leaves quietly when a reader such as `head` has had enough.
        except (Unusable, OSError) as error:
            note(f"ctxviz: {error}")
            ctx.exit(UNUSABLE)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="ctxviz")
def main() -> None:
    """See what an agent had in context on every call, and prove that nothing was lost.

    Exit status: 0 fine, 1 problems were found, 2 the input or the call is unusable.
    """

"""`ctxviz ui`: the dashboard."""

import click

lazy from ctxviz.ui.launch import launch  # Streamlit is slow to load, and --help loads every command.


@click.command()
@click.argument("path", default="offload")
@click.option("--port", type=click.IntRange(1, 65535), help="By default 8501, or the next that is free.")
@click.option(
    "--host", metavar="ADDRESS", help="Share it, for viewing only, with whoever has the printed link."
)
def command(path: str, port: int | None, host: str | None) -> None:
    """Open the dashboard on PATH, which need not exist yet.

    PATH is a folder, anything that contains folders, an archive, a single file or a URL.
    """
    launch(path, host, port)

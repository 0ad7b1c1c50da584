"""Start Streamlit on the dashboard, from a clone or from a wheel."""

import socket
from contextlib import suppress
from pathlib import Path

import click
from streamlit.web import cli

from ctxviz.trail.errors import Unusable
from ctxviz.ui import access, inputs

_PACKAGE = Path(__file__).parent.parent
_APP = next(path for path in (_PACKAGE / "dashboard/app.py", _PACKAGE.parent / "app.py") if path.is_file())


def launch(path: str, host: str | None, port: int | None) -> None:
    inputs.started_with = path
    options: dict[str, object] = {"server.port": port, "server.address": host}
    if host:
        _check_address(host)
    if host and not access.is_loopback(host):
        # Visitors may know this machine by any name, and it is the token that keeps others out.
        options |= {"server.allowedHosts": "*", "server.headless": True}
    elif host:
        options |= {"server.allowedHosts": host, "browser.serverAddress": host}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    with suppress(click.Abort):  # Ctrl-C is how it is meant to end.
        cli.main(["run", str(_APP), *flags], prog_name="streamlit", standalone_mode=False)


def _check_address(host: str) -> None:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as probe:
            probe.bind(address)
    except OSError, UnicodeError:
        raise Unusable(f"{host} is not an address of this machine. 0.0.0.0 stands for all of them.") from None

"""What the dashboard adds to Streamlit's web server."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import click
import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctxviz.ui import access, following, inputs
from ctxviz.views.call_pane import call_pane
from ctxviz.views.markup import plotly_script
from ctxviz.views.record_pane import record_pane
from ctxviz.views.selection import Selection

PLOTLY = f"ctxviz/plotly-{version('plotly')}.js"


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    threading.Thread(target=_warm_up, daemon=True).start()
    click.echo(f"{'Shared, for viewing only' if access.is_shared() else 'The dashboard'}: {access.link()}")
    if not (access.is_shared() or st.get_option("server.headless")):
        click.launch(access.link())
    yield


def _warm_up() -> None:
    """Work that the first page would wait for, done while the browser loads."""
    home = inputs.home()
    home.refresh()
    if (scene := home.scene(Selection())) and scene.trail:
        # Their templates take longer to compile than to fill.
        call_pane(scene, None)
        record_pane(scene)


def _plotly(_: Request) -> Response:
    script = (
        b"//# allFunctionsCalledOnLoad\n" + plotly_script()
    )  # Chromium then compiles it in the background.
    # A named encoding keeps Streamlit from compressing it, which takes longer than sending it.
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Content-Encoding": "identity"}
    return Response(script, headers=headers, media_type="text/javascript")


def _preloading_plotly(app: ASGIApp) -> ASGIApp:
    """Has the browser fetch and compile Plotly while Streamlit starts, and not after the page is laid out."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def hint(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("Content-Type", "").startswith("text/html"):
                    headers["Link"] = f"<{PLOTLY}>; rel=modulepreload"
            await send(message)

        await app(scope, receive, hint)

    return serve


# `base` is whatever Streamlit's server.baseUrlPath adds.
ROUTES = [
    Route(f"/{{base:path}}{PLOTLY}", _plotly),
    WebSocketRoute(f"/{{base:path}}{following.NEWS}/{{ticket}}", following.tell_when_outdated),
]
MIDDLEWARE = [Middleware(_preloading_plotly)]

"""Render templates. Every value is escaped, so recorded text can only ever be text."""

import json
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ctxviz.analysis.cost import dollars_text
from ctxviz.trail.keys import mask_keys
from ctxviz.trail.text import count, elided, headline, printable, short
from ctxviz.views import palette


def render(template: str, /, **values: object) -> str:
    return _environment(masked=False).get_template(f"{template}.html").render(values)


def render_masked(template: str, /, **values: object) -> str:
    """With key-like strings masked wherever they stand, be it in a name, an error or a chart's data."""
    return _environment(masked=True).get_template(f"{template}.html").render(values)


@cache
def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def plotly_script() -> bytes:
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


def plotly_text(text: str, width: int = 60) -> str:
    """Plotly reads tags and links in any label, and knows only these entities."""
    return printable(headline(text, width)).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _go(**changes: object) -> Markup:
    """The attribute that makes an element change the selection when it is clicked."""
    return Markup('data-go="{}"').format(json.dumps(changes))


def _marked(text: str, needle: str) -> Markup:
    parts = re.split(f"({re.escape(needle)})", printable(text), flags=re.I) if needle else [printable(text)]
    return Markup().join(
        Markup("<mark>{}</mark>").format(p) if i % 2 else escape(p) for i, p in enumerate(parts)
    )


@cache
def _environment(masked: bool) -> Environment:
    def finalize(value: object) -> object:
        if isinstance(value, str) and not isinstance(value, Markup):
            return printable(mask_keys(value) if masked else value)
        return value

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters: dict[str, Callable[..., str]] = {"short": short, "headline": headline, "dollars": dollars_text}
    environment.filters |= filters | {
        "counted": count,
        "exact": "{:,}".format,
        "marked": _marked,
        "elided": elided,
    }
    environment.globals |= {"go": _go, "palette": palette}
    return environment

"""Who may do what. Beyond loopback a visitor needs the token, and can only look."""

import ipaddress
import secrets
import socket

import streamlit as st

from ctxviz.trail.errors import Unusable

TOKEN_PARAMETER = "token"
_TOKEN = secrets.token_urlsafe(24)


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def is_shared() -> bool:
    """Asks Streamlit, so it holds however the app was started."""
    return not is_loopback(st.get_option("server.address") or "")


def link() -> str:
    """Where to open the dashboard. If it is shared, whoever has this may look."""
    host = st.get_option("server.address" if is_shared() else "browser.serverAddress") or ""
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    home = f"http://{name}:{st.get_option('server.port')}/{st.get_option('server.baseUrlPath').strip('/')}"
    return f"{home}?{TOKEN_PARAMETER}={_TOKEN}" if is_shared() else home


def admit() -> bool:
    """Whether this visitor may see anything."""
    if not is_shared():
        return True
    offered = st.query_params.get(TOKEN_PARAMETER, "")
    if secrets.compare_digest(offered.encode(errors="replace"), _TOKEN.encode()):
        st.session_state["admitted"] = True
    elif st.session_state.get("admitted"):
        st.query_params[TOKEN_PARAMETER] = _TOKEN  # A change of page drops it, and a reload needs it.
    return bool(st.session_state.get("admitted"))


def require_host() -> None:
    """Stands before whatever runs, changes or opens anything, in case a page should ever offer it."""
    if is_shared():
        raise Unusable("This dashboard is shared, so it can only be viewed.")

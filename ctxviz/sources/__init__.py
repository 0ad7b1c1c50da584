"""Turn whatever a user points at into folders and trails."""

from ctxviz.sources.source import Source, load

__all__ = ["Source", "load"]

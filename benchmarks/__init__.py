"""Measure ctxviz beside its floors and its peers. docs/performance.md has the results."""

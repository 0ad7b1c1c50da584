"""Lay out analyses as HTML and Plotly figures, for the dashboard and the report alike."""

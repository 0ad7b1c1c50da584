"""Plain functions of a trail or a folder. Pages, commands and the report only lay out their results."""

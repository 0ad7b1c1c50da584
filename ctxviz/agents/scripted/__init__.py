"""The built-in model. It follows scripts, but knows only what is in its input."""

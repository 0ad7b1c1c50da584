"""Write calls to a recording as they happen, and read them back. docs/recording.md has the format."""

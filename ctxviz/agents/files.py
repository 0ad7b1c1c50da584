"""Write a file so that nobody ever reads half of it."""

import secrets
import shutil
from pathlib import Path


def write_atomically(path: Path, data: bytes, scratch: Path) -> None:
    """`scratch` is a directory on the same disk, where a file left by a crash does no harm."""
    temporary = scratch / f"{secrets.token_hex(8)}.tmp"
    try:
        temporary.write_bytes(data)
        if path.is_file():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)

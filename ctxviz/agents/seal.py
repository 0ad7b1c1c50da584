"""Tell the runs that this user started from those that were copied here.

A run's settings name code to load and a server to send a key to, and anyone can write them. So
they are signed with a secret that never leaves this user's settings directory.
"""

import hmac
import os
import secrets
from functools import cache
from pathlib import Path

import click
from filelock import FileLock


def seal(data: bytes) -> str:
    return hmac.new(_secret(Path(click.get_app_dir("ctxviz"))), data, "sha256").hexdigest()


@cache
def _secret(directory: Path) -> bytes:
    path, fresh = directory / "seal", secrets.token_bytes(32)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / "seal.lock"):
            if not path.exists() or path.stat().st_size < len(fresh):
                with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(fresh)
            return path.read_bytes()
    except OSError:
        return fresh  # With a read-only home, runs can be continued until this process ends.

"""Recognise a history's sections again, wherever they stand and however the file has been saved."""

import hashlib

from ctxviz.trail import wording

_DIGEST_BYTES = 16


def section_digests(history: bytes) -> dict[bytes, int]:
    """Each section's digest, with how many messages it holds.

    Its time and line ends are left out, since restore changes the one, and Git or an editor the other.
    """
    bodies = (body.strip() for body in wording.SECTION_START.split(history.replace(b"\r", b""))[1:])
    return {
        hashlib.sha256(body).digest()[:_DIGEST_BYTES]: body.count(wording.MESSAGE_START) for body in bodies
    }

"""Folders that deepagents 0.2.8 to 0.7.59 wrote under a scripted model, each with its known answer.

They are in one archive because their line ends must stay as they are, and Windows forbids some names.
"""

import json
import tarfile
from pathlib import Path

from tests.auditing.commands import audited

ARCHIVE = Path(__file__).with_name("corpus.tar.xz")

with tarfile.open(ARCHIVE) as _archive:
    ANSWERS = {
        Path(member.name).parent.name: json.load(_archive.extractfile(member))
        for member in _archive
        if member.name.endswith("/expected.json")
    }


def facts(folder):
    """The part of an audit's JSON that an answer gives."""
    return {
        "records": folder["records"],
        "links": {(link["kind"], link["record"], link["status"]) for link in folder["links"]},
        "history": folder["history"],
        "problems": {(problem["code"], problem["record"]) for problem in folder["problems"]},
    }


def assert_answer(name, *paths):
    assert facts(audited(*paths)) == facts(ANSWERS[name])

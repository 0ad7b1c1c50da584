"""Run the commands in this process, and read what they print."""

import json
from unittest.mock import patch

from click.testing import CliRunner

from ctxviz.cli import main


def ctxviz(*arguments):
    # Every folder here was written a moment ago, so each problem would be given time to settle.
    with patch("ctxviz.analysis.settling._SETTLE_SECONDS", 0):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def printed_json(*arguments):
    result = ctxviz(*arguments, "--json")
    assert result.exit_code in (0, 1), result.stderr
    return json.loads(result.stdout)


def audited_folders(*arguments):
    result = ctxviz("audit", *arguments, "--json")
    assert result.stdout, result.stderr
    folders = json.loads(result.stdout)["folders"]
    assert result.exit_code == any(folder["problems"] for folder in folders)
    return folders


def audited(*arguments):
    [folder] = audited_folders(*arguments)
    return folder


def restore(folder):
    [outcome] = printed_json("restore", folder, "--to", copy := folder.with_name("mended"))["folders"]
    return copy, outcome


def refusal(*arguments):
    result = ctxviz(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def problems(*arguments):
    return {problem["code"] for problem in audited(*arguments)["problems"]}


def finding(code, *arguments):
    """The one finding with this code, or None."""
    folder = audited(*arguments)
    found = [each for each in folder["problems"] + folder["warnings"] if each["code"] == code]
    assert len(found) <= 1, found
    return next(iter(found), None)


def outcomes(folder):
    return {(link["kind"], link["status"], link["checked_by"]) for link in folder["links"]}


def contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}

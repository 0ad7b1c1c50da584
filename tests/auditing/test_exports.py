"""The CSV is safe to open in a spreadsheet, and the zip audits as its folder does."""

import csv
import io
import re

import pytest
from deepagents.backends import StateBackend

from ctxviz.analysis.export import zipped
from ctxviz.analysis.links import Link
from ctxviz.analysis.tables import links_csv
from ctxviz.sources import load
from tests.auditing.commands import audited, ctxviz, printed_json
from tests.auditing.driven import DrivenAgent, report
from tests.auditing.random_runs import converse

FORMULAS = [
    "=1+1",
    "+1",
    "-1",
    "@SUM(1)",
    "\t=1",
    "\r=1",
    " =1",
    "＝1",
    "a;=1",
    'a",=1',
    "a\n=1",
    "a\t=1",
    'a;"=1',
]


def assert_inert(text):
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[=+\-@＝]", cell)]


@pytest.mark.parametrize("formula", FORMULAS)
def test_no_cell_is_a_formula_whatever_the_separator(formula):
    text = links_csv([Link("preview", formula)])
    assert_inert(text)
    assert len(text.splitlines()) == 2


def test_the_table_of_calls_has_the_figures_of_the_json(folder):
    agent = DrivenAgent(folder, name="=HYPERLINK(1) 助手")
    agent.fetch(report())
    agent.chat()
    text, calls = ctxviz("calls", folder, "--csv").stdout, printed_json("calls", folder)["calls"]
    assert_inert(text)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert rows[0]["agent"] == "'=HYPERLINK(1) 助手"
    assert [(int(row["input_tokens"]), int(row["preview_tokens"])) for row in rows] == [
        (call["input_tokens"], call["parts"].get("preview", 0)) for call in calls
    ]


@pytest.mark.parametrize("kind", ["sound", "damaged", "state backend", "history alone"])
def test_a_zip_audits_identically(folder, tmp_path, kind):
    agent = DrivenAgent(folder, backend=StateBackend() if kind == "state backend" else None)
    converse(agent, seed=1, turns=6)
    if kind == "damaged":
        first, second, *_ = sorted((folder / "large_tool_results").iterdir())
        first.replace(second)
    path = folder / "conversation_history" if kind == "history alone" else folder
    (archive := tmp_path / "export.zip").write_bytes(zipped(*load([path])))
    assert audited(archive) | {"path": ""} == audited(path) | {"path": ""}
    assert printed_json("calls", archive) == printed_json("calls", path)

"""Whatever can be audited can be looked at: every call, message and record of every kind of input."""

import pytest

from ctxviz.analysis.audit import audit
from ctxviz.analysis.find import find
from ctxviz.sources import load
from ctxviz.views.call_pane import call_pane
from ctxviz.views.chart import Chart
from ctxviz.views.headline import stats, stretches
from ctxviz.views.record_pane import record_pane
from ctxviz.views.report import report_html
from ctxviz.views.scene import Scene, windows
from ctxviz.views.selection import Selection
from ctxviz.views.thinning import axis_of
from tests.auditing.conftest import corpus  # noqa: F401
from tests.auditing.corpus import ANSWERS

VIEWS = "", "dropped", "file", "copy", "message"


def test_a_report_opens_on_a_folder_with_a_problem(corpus):  # noqa: F811
    sound, broken = (audit(*load([corpus / name])) for name in ("tutorial", "record-deleted"))
    html = report_html([sound, broken], None, masked=True)
    assert html.index(broken.verdict) < html.index(sound.verdict)


@pytest.mark.parametrize("name", ANSWERS)
def test_every_view_of_a_folder_from_any_release(corpus, name):  # noqa: F811
    [folder] = load([corpus / name])
    found = audit(folder)
    assert found.verdict in report_html([found], None, masked=True)
    for trail in folder.trails or [None]:
        for record in {*folder.records, *found.link_to}:
            for view in VIEWS:
                pane = record_pane(Scene(folder, trail, found, Selection(record=record, view=view)))
                assert pane.file is folder.records.get(record)
        for window in windows(trail) if trail else ():
            seen = find(folder, trail, "e")
            figure = Chart(trail, window.calls, axis_of(window.calls), 300, True, True, seen).figure()
            assert sum(trace.get("name") == "found" for trace in figure["data"]) == 1
            assert stats(trail, window)[0].value == str(len(window.calls))
            assert "context" in stretches(window, seen)
            for call in window.calls[-2:]:
                for message in range(-1, len(call.input) + 1):
                    scene = Scene(folder, trail, found, Selection(call=call.number, message=message))
                    assert f"Call {call.number}<" in call_pane(scene, None)
                    assert record_pane(scene).html


def test_a_change_drops_only_what_was_chosen_inside_it():
    chosen = Selection(source="upload", thread="t", call=3, record="r", line=9, sort="Tokens")
    assert chosen.changed({"call": 4}) == Selection(source="upload", thread="t", call=4, sort="Tokens")
    assert chosen.changed({"part": "2"}).chosen == chosen.changed({"line": 0}).chosen | {"part": 2}
    assert chosen.changed({"line": "ten", "unknown": 1}).chosen == chosen.changed({"line": 0}).chosen


def test_a_damaged_history_opens_at_the_damage(corpus):  # noqa: F811
    [folder] = load([corpus / "history-cut"])
    found = audit(folder)
    [problem] = found.problems
    html = record_pane(
        Scene(folder, folder.trails[0], found, Selection(record=problem.record, line=problem.line))
    ).html
    assert f'data-number="{problem.line}" data-target' in html
    assert "record damaged" in html

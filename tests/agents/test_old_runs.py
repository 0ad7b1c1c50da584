"""Users keep conversations. Never replace the archive here: add one whenever a run's files change."""

import shutil
from contextlib import closing
from pathlib import Path

from ctxviz.agents.runner import Runner
from ctxviz.agents.runs import Job, own_run
from ctxviz.analysis.audit import audit
from ctxviz.sources import load

SEALED_WITH = b"0" * 32


def test_a_conversation_from_the_first_release_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("ctxviz.agents.seal._secret", lambda directory: SEALED_WITH)
    shutil.unpack_archive(Path(__file__).with_name("run-0.1.0.zip"), tmp_path)

    with closing(Runner(tmp_path, own_run(tmp_path))) as runner:
        state = runner.do(Job("say", "What did I tell you about the spare key? Quote my sentence."))
    assert (state.status, state.error) == ("idle", "")
    assert "blue heron statue" in runner.reply

    [folder] = load([tmp_path])
    [trail] = folder.trails
    assert trail.calls[39].previous == 39 and not trail.calls[39].removed
    assert audit(folder).proven

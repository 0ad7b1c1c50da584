"""Users keep recordings. Never replace the archive here: add one for each new format."""

import hashlib
import json
from pathlib import Path

from ctxviz import Policy
from ctxviz.analysis.audit import audit
from ctxviz.sources import load


def test_format_1_opens_whole():
    [folder] = load([Path(__file__).with_name("format-1.zip")])
    [trail] = folder.trails

    assert (folder.unread, trail.gaps) == ([], [])
    assert (trail.name, trail.origin, trail.scripted) == ("large-report", "recording", True)
    assert trail.policy == Policy(window=12_000, offload_at=2_000)
    assert len(trail.calls) == 39 and len(trail.results) == 20
    assert [call.number for call in trail.calls if call.kind == "summary"] == [21, 30]
    assert sum(call.usage.input for call in trail.calls) == 216_233
    assert sum(call.usage.output for call in trail.calls) == 1_543

    everything = hashlib.sha256()
    for call in trail.calls:
        for message in trail.read([*call.input, call.reply]):
            tool_calls = [[each.id, each.name, each.args] for each in message.tool_calls]
            everything.update(json.dumps([message.role, message.text, tool_calls]).encode())
    assert everything.hexdigest() == "89fe637ccce6fb890737d34f45cc79c141c7780110a6d4d068d779b79fd39994"

    [preview] = [piece for piece in trail.pieces() if piece.kind == "preview"]
    record = folder.records[preview.cites.lstrip("/")].read()
    assert trail.message(trail.originals[preview].piece).text.encode() == record
    found = audit(folder)
    assert not found.problems and [link.status for link in found.links] == ["verified"] * 2

import hashlib
import random

from ctxviz.recording.cited_files import CitedFiles
from ctxviz.trail.messages import Piece


def test_each_look_gives_the_hash_of_the_whole_history(tmp_path):
    rng, files = random.Random(1), CitedFiles(tmp_path)
    summary = Piece(b"", "summary", "user", 1, cites="/conversation_history/t.md")
    assert files.look_at(summary) is None
    (path := tmp_path / "conversation_history/t.md").parent.mkdir()
    data = b""
    for _ in range(300):
        kept = rng.choice([data, data, data, data[: len(data) // 2], b""])
        path.write_bytes(data := kept + rng.randbytes(rng.choice([0, 1, 3_000, 20_000])))
        seen = files.look_at(summary)
        assert (seen.size, seen.sha256) == (len(data), hashlib.sha256(data).digest())

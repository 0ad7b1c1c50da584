"""Seeded text of the kinds that trip a parser: every line break, every marker, markup and Chinese."""

BREAKS = ["\n"] * 12 + ["\r\n", "\r", "\v", "\f", "\x1c", "\x1d", "\x1e", "\x85", "\u2028", "\u2029", "\n\n"]
WORDS = [
    "ledger", "42", " ", "  ", "\t", "仓库还剩多少托盘？", "🙂", "é", "e\u0301", "\ufeff", "\0", "\x1b[31m",
    "\xa0", "<", ">", "&", "&amp;", "&#10;", "]]>", '"', "'", "\\", "\\n", ", ", "undefined", "1.1\t",
    "     7\tseven",
]  # fmt: skip
MARKERS = [
    "\n\n## Summarized at 2020-01-02T03:04:05.678901+00:00\n\nHuman: quoted",
    "\n## Summarized at 2099-01-02T03:04:05+00:00\n",
    "\nHuman: ", "\nAI: ", "\nTool: ", "\nSystem: ", '\n<message type="ai">', "</message>", "<content>",
    '\n  <tool_call id="x" name="y">{}</tool_call>', "[{'name': 'x', 'args': {}, 'id': 'y'}]",
    "\n... [7 lines truncated] ...\n", "</summary>", "\nHere is a preview of the result:\n\n1  one\n",
    "\nTool result too large, the result of this tool call q was saved in the filesystem at this path:"
    " /large_tool_results/q\n",
    " has been saved to /conversation_history/q.md should you need ",
    ' <file url="/conversation_history/media/0123456789abcdef.pdf" /> ',
]  # fmt: skip
IDS = [
    "call_{}",
    "functions.fetch:{}",
    "a/b\\{}",
    "呼出 <a&b> {}",
    "'\"{}",
    " {} ",
    "{}" + "x" * 70,
    "{}...",
    "é{}",
]


def line(rng, markers=MARKERS):
    if rng.random() < 0.1:
        return rng.choice(WORDS) * rng.choice([0, 999, 1_000, 1_001])
    return "".join(rng.choices(WORDS * 4 + markers, k=rng.randint(0, 8)))


def text(rng, lines, markers=MARKERS):
    body = "".join(line(rng, markers) + rng.choice(BREAKS) for _ in range(lines - 1))
    return body + line(rng, markers) + rng.choice(["", "", *BREAKS])


def large_text(rng, characters, markers=MARKERS):
    """Of few lines or many, to give each shape of preview."""
    body = text(rng, rng.choice([1, 2, 9, 10, 11, 12, 120]), markers)
    at = rng.choice([0, len(body) // 2, len(body)])
    return body[:at] + "x" * max(0, characters - len(body)) + body[at:]

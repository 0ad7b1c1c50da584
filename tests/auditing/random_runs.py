"""Seeded conversations of odd content, run through the real library."""

import base64
import random

from langchain_core.messages import AIMessage

from tests.auditing import odd_text
from tests.auditing.driven import IMAGE

PDF = {"type": "file", "base64": base64.b64encode(b"%PDF-1.7").decode(), "mime_type": "application/pdf"}
BLOCKS = [
    IMAGE,
    PDF,
    {"type": "image_url", "image_url": {"url": "data:image/png;base64," + IMAGE["base64"]}},
    {"type": "image", "url": "https://example.com/a?b=1&c='2'"},
    {"type": "text-plain", "text": "A short <document>.", "mime_type": "text/plain"},
    {"type": "text-plain", "text": "A long document. " * 40, "mime_type": "text/plain"},
]
REPLY_BLOCKS = [
    {"type": "reasoning", "reasoning": "If a < b & c"},
    {"type": "thinking", "thinking": "Hm.", "signature": "s"},
    {"type": "server_tool_call", "id": "s1", "name": "search", "args": {"q": "<q>" * 200}},
    {"type": "server_tool_result", "tool_call_id": "s1", "status": "success", "output": "found"},
]


def converse(agent, seed, turns=10):
    rng = random.Random(seed)

    def small():
        return odd_text.text(rng, rng.randint(1, 3))[:600]

    def in_blocks(text, others):
        if rng.random() < 0.7:
            return text
        blocks = [
            {"type": "text", "text": text},
            *rng.choices([*others, {"type": "text", "text": small()}], k=2),
        ]
        return rng.sample(blocks, rng.randint(1, 3))

    def result():
        text = odd_text.large_text(rng, 900) if rng.random() < 0.7 else small()
        return {"rows": text} if rng.random() < 0.15 else in_blocks(text, BLOCKS)

    def fetching():
        ids = [rng.choice(odd_text.IDS).format(rng.getrandbits(32)) for _ in range(rng.choice([1, 1, 3]))]
        calls = [call for call_id in ids for call in agent.fetching(result(), call_id).tool_calls]
        return AIMessage(in_blocks(small(), REPLY_BLOCKS), tool_calls=calls)

    def replies():
        match rng.randrange(8):
            case 0:
                return [agent.calling("compact_conversation")]
            case 1:
                return [agent.calling("write_file", file_path=f"/{rng.getrandbits(32)}", content=small() * 5)]
            case 2:
                return [agent.calling("grep", pattern="result", output_mode="content")]
            case 3:
                task = agent.calling("task", description=small() + ".", subagent_type="general-purpose")
                return [task, fetching(), AIMessage(odd_text.large_text(rng, 900))]
            case _:
                return [fetching() for _ in range(rng.randrange(3))]

    for _ in range(turns):
        agent.summary = small() + "."
        said = odd_text.large_text(rng, 4_100) if rng.random() < 0.15 else small()
        agent.say(in_blocks(said, BLOCKS), *replies(), AIMessage(in_blocks(small() + ".", REPLY_BLOCKS)))

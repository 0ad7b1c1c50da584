"""A local server for the real clients of OpenAI, Anthropic, Google, Groq, OpenRouter and Ollama."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

INPUT, CACHE_READ, CACHE_WRITE, OUTPUT = 3000, 2000, 400, 12
_OPENAI_USAGE = {
    "prompt_tokens": INPUT,
    "completion_tokens": OUTPUT,
    "total_tokens": INPUT + OUTPUT,
    "prompt_tokens_details": {"cached_tokens": CACHE_READ},
}


class Refusal(NamedTuple):
    status: int
    message: str
    code: str = "error"


class Request(NamedTuple):
    key: str
    body: dict


class ModelServer(ThreadingHTTPServer):
    """`replies` are given in order, the last for ever: text, (tool, arguments), or a Refusal."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = ["Hello from the server."]
        self.requests = []
        self.may_finish = threading.Event()
        """While this is clear, a text reply hangs after its first word."""
        self.may_finish.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, model):
        return f"http://127.0.0.1:{self.server_port}" + ("/v1" if model.startswith("open") else "")

    def handle_error(self, request, client_address):
        pass  # Tests end clients in mid-reply on purpose.

    def close(self):
        self.may_finish.set()
        self.shutdown()
        self.server_close()


def _completion(body, reply, number):
    """OpenAI's answer to a request that does not stream."""
    message = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        function = {"name": reply[0], "arguments": json.dumps(reply[1])}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return {"id": f"chat-{number}", "model": body["model"], "choices": choices, "usage": _OPENAI_USAGE}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        key = self.headers["x-api-key"] or self.headers["x-goog-api-key"] or self.headers["authorization"]
        key = (key or "").removeprefix("Bearer ")
        self.server.requests.append(Request(key, body))
        number = len(self.server.requests)
        reply = self.server.replies[min(number, len(self.server.replies)) - 1]
        if isinstance(reply, Refusal):
            error = {"message": reply.message.format(key=key), "type": reply.code, "code": reply.code}
            if ":stream" in self.path:
                error = {"message": error["message"], "code": reply.status, "status": reply.code}
            elif "openrouter" in self.headers["user-agent"].lower():
                error["code"] = reply.status
            self._head(reply.status, "application/json")
            self.wfile.write(json.dumps({"type": "error", "error": error}).encode())
            return
        if ":streamGenerateContent" in self.path:
            self._google(reply)
            return
        if self.path == "/api/chat":
            self._ollama(body, reply)
            return
        if not body.get("stream"):
            self._head(200, "application/json")
            self.wfile.write(json.dumps(_completion(body, reply, number)).encode())
            return
        self._head(200, "text/event-stream")
        (self._anthropic if "/messages" in self.path else self._openai)(body, reply, number)

    def _openai(self, body, reply, number):
        def chunk(delta=None, finish=None, **more):
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
            head = {"id": f"chat-{number}", "object": "chat.completion.chunk", "model": body["model"]}
            self._event({**head, "created": 1, "choices": choices, **more})

        chunk({"role": "assistant", "content": ""})
        if isinstance(reply, str):
            for word in self._words(reply):
                chunk({"content": word})
        else:
            call = {"index": 0, "id": f"call_{number}", "type": "function"}
            chunk({"tool_calls": [{**call, "function": {"name": reply[0], "arguments": ""}}]})
            chunk({"tool_calls": [{"index": 0, "function": {"arguments": json.dumps(reply[1])}}]})
        finish = "stop" if isinstance(reply, str) else "tool_calls"
        chunk({}, finish, **({"x_groq": {"usage": _OPENAI_USAGE}} if "/openai/" in self.path else {}))
        if body.get("stream_options", {}).get("include_usage"):
            chunk(usage=_OPENAI_USAGE)
        self.wfile.write(b"data: [DONE]\n\n")

    def _anthropic(self, body, reply, number):
        def event(kind, **fields):
            self.wfile.write(f"event: {kind}\n".encode())
            self._event({"type": kind, **fields})

        usage = {
            "input_tokens": INPUT - CACHE_READ - CACHE_WRITE,
            "cache_read_input_tokens": CACHE_READ,
            "cache_creation_input_tokens": CACHE_WRITE,
            "output_tokens": 1,
        }
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
        event("message_start", message={**message, "content": [], "usage": usage})
        if isinstance(reply, str):
            event("content_block_start", index=0, content_block={"type": "text", "text": ""})
            for word in self._words(reply):
                event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
        else:
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply[0], "input": {}}
            event("content_block_start", index=0, content_block=block)
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply[1])}
            event("content_block_delta", index=0, delta=delta)
        event("content_block_stop", index=0)
        stop = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use", "stop_sequence": None}
        event("message_delta", delta=stop, usage={**usage, "output_tokens": OUTPUT})
        event("message_stop")

    def _google(self, reply):
        self._head(200, "text/event-stream")
        if isinstance(reply, str):
            *parts, last = ({"text": word} for word in self._words(reply))
        else:
            parts, last = [], {"functionCall": {"name": reply[0], "args": reply[1]}}
        for part in parts:
            self._event({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
        usage = {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHE_READ,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": INPUT + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": [last]}, "finishReason": "STOP"}
        self._event({"candidates": [candidate], "usageMetadata": usage})

    def _ollama(self, body, reply):
        def line(message, **more):
            data = {"model": body["model"], "message": {"role": "assistant", "content": "", **message}}
            self.wfile.write(json.dumps({**data, "done": False, **more}).encode() + b"\n")

        self._head(200, "application/x-ndjson")
        if isinstance(reply, str):
            for word in self._words(reply):
                line({"content": word})
        else:
            line({"tool_calls": [{"function": {"name": reply[0], "arguments": reply[1]}}]})
        line({}, done=True, done_reason="stop", prompt_eval_count=INPUT, eval_count=OUTPUT)

    def _words(self, text):
        first, space, rest = text.partition(" ")
        yield first
        self.server.may_finish.wait()
        yield space + rest

    def _head(self, status, content_type):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("x-should-retry", "false")
        self.end_headers()

    def _event(self, data):
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())

    def log_message(self, *args):
        pass

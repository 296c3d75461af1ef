"""A local HTTP server that answers as Cohere's v2 API is documented to, and refuses what it does.

with CohereDouble() as cohere:
    settings = Settings(**cohere.settings)
    cohere.fail("embed", 429, times=2, retry_after=1)
    cohere.reply("A summary.")
"""

import base64
import hashlib
import json
import re
import threading
from collections import defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

KEY = "test-cohere-key"
HANG = "hang"
EMBEDDING_WIDTHS = {
    "embed-v4.0": (256, 512, 1024, 1536),
    "embed-v5.0-fast": (256, 512, 1024, 1536, 2048),
    "embed-v5.0-pro": (256, 512, 1024, 1536, 2048),
}
RERANK_MODELS = {f"rerank-v{v}.0-{kind}" for v in (4, 5) for kind in ("fast", "pro")}
CHAT_MODELS = {"command-a-03-2025"}
MAX_CHAT_OUTPUT_TOKENS = 8192
UNSUPPORTED_SCHEMA_KEYWORDS = {
    *("allOf", "oneOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
}


class RefusalError(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


def require(condition, message, status=400):
    if not condition:
        raise RefusalError(status, message)


def words(text):
    return re.findall(r"\w+", text.lower()) or [text]


def vector_of(text, width, model="embed-v4.0"):
    """Texts that share words get near vectors, in a space that is the model's own."""
    vector = np.zeros(width, "<f4")
    for word in words(text):
        digest = hashlib.blake2b(f"{model} {word}".encode(), digest_size=16).digest()
        np.add.at(vector, np.frombuffer(digest, "<u2") % width, 1)
    return vector / np.linalg.norm(vector)


class CohereDouble:
    def __init__(self):
        self.requests = defaultdict(list)
        """Every request's body, by endpoint: "embed", "rerank" or "chat"."""
        self.refused_text = None
        """A request that holds this text is a 400 whose message quotes it."""
        self.chat_handler = None
        """Answers when no reply is queued: request body -> text, or (text, finish_reason)."""
        self.max_chat_input_tokens = 256_000
        """Counted at four characters a token."""
        self._failures = defaultdict(deque)
        self._replies = deque()
        self._released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.double = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {"cohere_api_key": KEY, "cohere_api_url": self.url}
        self.environment = {"CO_API_KEY": KEY, "CO_API_URL": self.url}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._released.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, endpoint, status, *, times=1, after=0, retry_after=None):
        """Let `after` requests pass, then answer `times` with an HTTP status, or HANG.

        The SDK sends a request three times before it reports a 429 or a 5xx.
        """
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self._failures[endpoint] += [None] * after + [(status, headers)] * times

    def recover(self):
        """Drop the failures that are still queued, and let hanging requests go on."""
        self._failures.clear()
        released, self._released = self._released, threading.Event()
        released.set()

    def reply(self, answer, finish_reason="COMPLETE"):
        """Queue one chat answer. Anything but a string is sent as JSON."""
        self._replies.append((answer, finish_reason))

    def answer(self, path, authorization, body):
        endpoint = path.removeprefix("/v2/")
        require(endpoint in ("embed", "rerank", "chat"), "not found", 404)
        self.requests[endpoint].append(body)
        require(authorization == f"Bearer {KEY}", "invalid api token", 401)
        if self._failures[endpoint] and (failure := self._failures[endpoint].popleft()):
            status, headers = failure
            if status != HANG:
                raise RefusalError(status, "scripted failure", headers)
            self._released.wait()
        if self.refused_text:
            require(self.refused_text not in json.dumps(body), f"invalid: {self.refused_text}")
        return {"id": "double", **getattr(self, f"_{endpoint}")(body)}

    def _embed(self, body):
        model, texts = body.get("model"), body.get("texts", [])
        require(model in EMBEDDING_WIDTHS, "model not found", 404)
        require(1 <= len(texts) <= 96, "texts must hold 1 to 96 items")
        require(all(text.strip() for text in texts), "texts must not be empty")
        require(body.get("input_type") in ("search_document", "search_query"), "bad input_type")
        require(body.get("output_dimension") in EMBEDDING_WIDTHS[model], "bad output_dimension")
        vectors = [vector_of(text, body["output_dimension"], model) for text in texts]
        forms = {"float": np.ndarray.tolist, "base64": lambda v: base64.b64encode(v).decode()}
        kinds = body.get("embedding_types", ["float"])
        return {"embeddings": {kind: [forms[kind](v) for v in vectors] for kind in kinds}}

    def _rerank(self, body):
        """A document scores the share of its words that the query has."""
        documents, query = body.get("documents", []), set(words(body.get("query", "")))
        require(body.get("model") in RERANK_MODELS, "model not found", 404)
        require(1 <= len(documents) <= 1000, "documents must hold 1 to 1,000 items")
        require(all(text.strip() for text in [*documents, body["query"]]), "empty text")
        results = [
            {"index": index, "relevance_score": len(query & held) / len(held)}
            for index, held in enumerate(set(words(text)) for text in documents)
        ]
        results.sort(key=lambda result: -result["relevance_score"])
        return {"results": results[: body.get("top_n")]}

    def _chat(self, body):
        require(body.get("model") in CHAT_MODELS, "model not found", 404)
        require(body.get("max_tokens", 0) <= MAX_CHAT_OUTPUT_TOKENS, "too many output tokens")
        contents = [message["content"] for message in body["messages"]]
        require(contents and all(text.strip() for text in contents), "empty message")
        require(sum(map(len, contents)) / 4 <= self.max_chat_input_tokens, "too many tokens")
        if schema := body.get("response_format", {}).get("json_schema"):
            require(schema.get("type") == "object", "the schema's root must be an object")
            require("JSON" in "".join(contents).upper(), "the prompt must ask for JSON")
            _check_schema(schema)
        require(self._replies or self.chat_handler, "no chat reply was scripted", 501)
        reply = self._replies.popleft() if self._replies else self.chat_handler(body)
        answer, finish_reason = reply if isinstance(reply, tuple) else (reply, "COMPLETE")
        text = answer if isinstance(answer, str) else json.dumps(answer)
        message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
        return {"finish_reason": finish_reason, "message": message}


def _check_schema(schema):
    unsupported = UNSUPPORTED_SCHEMA_KEYWORDS & schema.keys()
    require(not unsupported, f"unsupported in a schema: {sorted(unsupported)}")
    require(schema.get("type") != "object" or schema.get("required"), "no required field")
    for child in (
        *schema.get("properties", {}).values(),
        *schema.get("$defs", {}).values(),
        *schema.get("anyOf", ()),
        *([schema["items"]] if "items" in schema else ()),
    ):
        _check_schema(child)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers = 200, {}
        try:
            answer = self.server.double.answer(self.path, self.headers["Authorization"], body)
        except RefusalError as refusal:
            status, headers, answer = refusal.status, refusal.headers, {"message": refusal.message}
        payload = json.dumps(answer).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(payload), **headers}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass

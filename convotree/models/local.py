"""A sentence-embedding model in ONNX form, run in this process."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from convotree import telemetry
from convotree.models.protocols import ModelError, Vector, Vectors

_WEIGHT_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx")
_MAX_TOKENS = 256
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_TEXTS_PER_TURN = 8
_FEW_TEXTS = 4
_RELOAD_AFTER_SECONDS = 30
_BACKGROUND_NICENESS = 5


class LocalEmbedder:
    """`name` is a Hugging Face repository, or a folder laid out like one."""

    is_local = True

    def __init__(self, name: str, threads: int = 1) -> None:
        self.name = name
        self.load_error: str | None = None
        self._threads = threads
        self._loading: Future[_Encoder] | None = None
        self._reload_at = 0.0
        # Queries have a thread of their own, so that they never wait behind a backlog.
        self._query_thread = ThreadPoolExecutor(1, "embed-query")
        self._document_thread = ThreadPoolExecutor(1, "embed-documents", _yield_to_requests)

    async def dimensions(self) -> int:
        return (await self._encoder()).dimensions

    async def embed_query(self, text: str) -> Vector:
        encoder = await self._encoder()
        with telemetry.MODEL_CALLS("local", "embed"):
            return await asyncio.wrap_future(self._query_thread.submit(encoder.encode, text))

    async def embed_documents(self, texts: Sequence[str]) -> Vectors:
        encoder = await self._encoder()
        vectors = np.empty((len(texts), encoder.dimensions), np.float32)
        # A few texts are a live conversation's, and a search may be waiting for them.
        thread = self._query_thread if len(texts) <= _FEW_TEXTS else self._document_thread
        for start in range(0, len(texts), _TEXTS_PER_TURN):
            turn = slice(start, start + _TEXTS_PER_TURN)
            work = thread.submit(list, map(encoder.encode, texts[turn]))
            with telemetry.MODEL_CALLS("local", "embed"):
                vectors[turn] = await asyncio.wrap_future(work)
        return vectors

    def close(self) -> None:
        for thread in (self._query_thread, self._document_thread):
            thread.shutdown(wait=False, cancel_futures=True)

    async def _encoder(self) -> _Encoder:
        loading = self._loading
        if not loading or (
            self.load_error and loading.done() and time.monotonic() > self._reload_at
        ):
            loading = self._loading = Future()
            loading.set_running_or_notify_cancel()
            # A daemon, so that a stalled download cannot keep the process from stopping.
            threading.Thread(target=self._load, args=[loading], daemon=True).start()
        if self.load_error:
            raise ModelError(self.load_error)
        return loading.result() if loading.done() else await asyncio.wrap_future(loading)

    def _load(self, loading: Future[_Encoder]) -> None:
        try:
            loading.set_result(_Encoder(self.name, self._threads))
            self.load_error = None
        except Exception as error:
            self._reload_at = time.monotonic() + _RELOAD_AFTER_SECONDS
            reason = str(error).partition("\n")[0]
            self.load_error = f"The embedding model {self.name} could not be loaded: {reason}"
            loading.set_exception(ModelError(self.load_error))


class _Encoder:
    def __init__(self, name: str, threads: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(_model_file(name, ["tokenizer.json"])))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            _model_file(name, _WEIGHT_FILES), options, providers=["CPUExecutionProvider"]
        )
        self._input_names = [model_input.name for model_input in self._session.get_inputs()]
        self.dimensions = len(self.encode("width"))

    def encode(self, text: str) -> Vector:
        # One text a run: a quantized model scales its activations over the whole batch, so in a
        # batch a text's vector would depend on its neighbours.
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {name: inputs[name] for name in self._input_names})[0]
        pooled: Vector = states[0].mean(axis=0)
        pooled /= np.linalg.norm(pooled)
        return pooled


def _model_file(name: str, choices: Sequence[str]) -> Path:
    """The first of `choices` that the model has. A file fetched once needs no network again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = Path(name).expanduser()
    is_folder = folder.is_absolute() or folder.is_dir()
    for choice in choices:
        path = folder / choice if is_folder else try_to_load_from_cache(name, choice)
        if isinstance(path, str | Path) and Path(path).is_file():
            return Path(path)
    for choice in () if is_folder else choices:
        try:
            return Path(hf_hub_download(name, choice))
        except RemoteEntryNotFoundError:
            continue
    raise FileNotFoundError(f"it has no {' or '.join(choices)}.")


def _yield_to_requests() -> None:
    # Only Linux gives each thread a priority of its own.
    if sys.platform == "linux":
        os.nice(_BACKGROUND_NICENESS)

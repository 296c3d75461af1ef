"""The local extractor. spaCy holds the GIL while it works, so it gets a process of its own."""

import asyncio
import atexit
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from convotree import telemetry
from convotree.downloads import fetch_conda_package
from convotree.errors import SetupError
from convotree.models.findings import Claim, Findings, Name
from convotree.models.protocols import ModelError, ModelInputError

_PACKAGE = "spacy-model-en_core_web_sm ==3.8.0"
_PIPELINE_IN_PACKAGE = "site-packages/en_core_web_sm/en_core_web_sm-3.8.0"


class SpacyExtractor:
    confidence = 0.7

    def __init__(self, model: str | None, cache_dir: Path) -> None:
        self._model = model
        self._cache_dir = cache_dir

    async def find(self, texts: Sequence[str]) -> list[Findings]:
        self._model = self._model or await fetch_default_pipeline(self._cache_dir)
        with telemetry.MODEL_CALLS("local", "entities"):
            answer = await _process(self._model).ask(json.dumps(texts))
        return [
            Findings([Name(*name) for name in names], [Claim(*claim) for claim in claims])
            for names, claims in json.loads(answer)
        ]


async def fetch_default_pipeline(cache_dir: Path) -> str:
    try:
        folder = await fetch_conda_package(_PACKAGE, cache_dir / "en_core_web_sm")
    except SetupError as error:
        raise ModelError(str(error)) from None
    return str(folder / _PIPELINE_IN_PACKAGE)


class _Process:
    """Started on first use, and again if it dies. It ends when its input closes, as on a kill."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._child: subprocess.Popen[str] | None = None
        # One thread, so that requests queue here and not in the pool that everyone shares.
        self._thread = ThreadPoolExecutor(1, "spacy")
        atexit.register(self._stop)

    async def ask(self, line: str) -> str:
        return await asyncio.wrap_future(self._thread.submit(self._ask, line))

    def _ask(self, line: str) -> str:
        if not self._child or self._child.poll() is not None:
            self._start()
        if answer := self._exchange(f"{line}\n"):
            return answer
        raise ModelInputError("spaCy stopped while it read a message.")

    def _start(self) -> None:
        self._stop()
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "convotree.models.grammar", self._model],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A traceback could quote a message.
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            text=True,
            start_new_session=True,
        )
        if not self._exchange(""):
            raise ModelError(f"spaCy could not load {self._model} (CONVOTREE_SPACY_MODEL).")

    def _exchange(self, text: str) -> str:
        """The child's next line, or nothing if it has died."""
        child, answer = self._child, ""
        if child and child.stdin and child.stdout:
            with suppress(OSError):
                child.stdin.write(text)
                child.stdin.flush()
                answer = child.stdout.readline()
        if not answer:
            self._stop()
        return answer

    def _stop(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                child.kill()


_process = cache(_Process)

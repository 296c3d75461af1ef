"""Chromium for the tests of pages. Run as a module, it tells whether the machine has its own."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def installed_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def missing(reason):
    """A developer may lack a tool. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def chromium():
    """Enter it after the database has started: it occupies this thread's event loop."""
    with sync_playwright() as playwright:
        path = installed_chromium() or playwright.chromium.executable_path
        if not Path(path).exists():
            missing("Chromium is not installed")
        with playwright.chromium.launch(executable_path=path, args=QUIET) as browser:
            yield browser


if __name__ == "__main__":
    sys.exit(installed_chromium() is None)

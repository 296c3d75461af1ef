"""Make a virtual environment on the Python that `.python-version` names: `create_venv.py FOLDER`.

A machine that lacks this Python gets it from conda-forge, inside the folder.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
VERSION = (ROOT / ".python-version").read_text().strip()


def installed_python() -> str | None:
    if sys.version.startswith(f"{VERSION}."):
        return sys.executable
    # pyenv has a command for each version, even for one that it cannot run.
    python = shutil.which(f"python{VERSION}")
    runs = python and subprocess.run([python, "-V"], capture_output=True).returncode == 0
    return python if runs else None


def fetch_python(folder: Path) -> Path:
    if sys.version_info < tuple(map(int, VERSION.split("."))):
        sys.exit(f"convotree needs Python {VERSION} or later: make PYTHON=/path/to/python")
    with TemporaryDirectory() as libraries:
        pins = ["--constraint", ROOT / "requirements/runtime.txt", "filelock", "py-rattler"]
        python = Path(libraries, "bin/python")
        subprocess.run([sys.executable, "-m", "venv", libraries], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", *pins], check=True)
        fetch = [python, "-m", "scripts.fetch_program", f"python {VERSION}.*", folder]
        subprocess.run(fetch, cwd=ROOT, check=True)
    return folder / "bin/python"


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    base = installed_python() or fetch_python(target / "python")
    subprocess.run([base, "-m", "venv", target], check=True)

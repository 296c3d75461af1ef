"""Install Node.js into a folder, unless the machine's will do: `provide_node.py FOLDER`."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

from convotree.downloads import install_conda_program

OLDEST_MAJOR_VERSION = 20


def has_node() -> bool:
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.check_output(["node", "--print", "parseInt(process.versions.node)"])
    return int(version) >= OLDEST_MAJOR_VERSION


if __name__ == "__main__" and not has_node():
    asyncio.run(install_conda_program("nodejs 24.*", Path(sys.argv[1]).resolve()))

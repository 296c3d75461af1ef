"""Install a program from conda-forge: `python -m scripts.fetch_program SPEC FOLDER`."""

import asyncio
import sys
from pathlib import Path

from convotree.downloads import install_conda_program

if __name__ == "__main__":
    asyncio.run(install_conda_program(sys.argv[1], Path(sys.argv[2]).resolve()))

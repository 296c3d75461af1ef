import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_of_the_package_and_nothing_else(tmp_path):
    # Built from a copy, since setuptools would reuse what an earlier build left in build/.
    for name in ("convotree", "schema", "resolvers", "store"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    sources = (tmp_path / "convotree").rglob("*")
    expected = {path.relative_to(tmp_path).as_posix() for path in sources if path.is_file()}

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)

    [wheel] = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("pin_file", ["runtime.txt", "dev.txt"])
def test_the_pins_satisfy_pyproject(pin_file):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"]
    if pin_file == "dev.txt":
        wanted += project["optional-dependencies"]["dev"]
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements" / pin_file).read_text(), re.M)

    for requirement in map(Requirement, wanted):
        versions = [pin for name, pin in pins if name == canonicalize_name(requirement.name)]
        assert versions, f"{requirement} is not pinned: run `make pins`"
        assert all(version in requirement.specifier for version in versions), requirement


def test_the_pins_name_no_registry():
    for pin_file in (ROOT / "requirements").iterdir():
        assert "://" not in pin_file.read_text()
    assert '"resolved"' not in (ROOT / "package-lock.json").read_text()

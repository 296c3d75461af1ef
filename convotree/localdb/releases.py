"""The Neo4j releases that can run locally, and the fetching of their jars and of Java."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from convotree.downloads import PinnedFile, fetch_files, install_conda_program
from convotree.settings.database import DatabaseSettings


@dataclass(frozen=True, slots=True)
class Release:
    main_class: str
    java_versions: range
    configuration: tuple[str, ...]


# Without a quiet period of zero, every stop idles for ten seconds.
RELEASES = {
    "2026.08.1": Release(
        "org.neo4j.server.Neo4jCommunity",
        java_versions=range(25, 26),
        configuration=(
            "dbms.fleet_manager.enabled=false",
            "server.fleet_discovery.enabled=false",
            "internal.dbms.bolt.netty_server_shutdown_quiet_period_duration=0s",
        ),
    ),
    "5.26.31": Release(
        "org.neo4j.server.CommunityEntryPoint",
        java_versions=range(17, 22),
        configuration=("internal.dbms.bolt.netty_server_shutdown_quiet_period=0",),
    ),
}


async def fetch_jars(settings: DatabaseSettings) -> Path:
    """The folder that holds the release's jars."""
    version = settings.neo4j_version
    folder = settings.cache_dir / f"neo4j-{version}"
    pins = [line.split() for line in _pin_list(version).splitlines()]
    if not all((folder / _file_name(coordinates)).exists() for coordinates, _ in pins):
        from jgo.constants import MAVEN_CENTRAL_URL

        repository = (settings.maven_mirror or MAVEN_CENTRAL_URL).rstrip("/")
        jars = [
            PinnedFile(_file_name(coordinates), f"{repository}/{_maven_path(coordinates)}", sha256)
            for coordinates, sha256 in pins
        ]
        await fetch_files(f"Neo4j {version}", jars, folder)
    return folder


async def find_java(settings: DatabaseSettings) -> Path:
    """The machine's Java if the release runs on it, or else one from conda-forge."""
    fitting = RELEASES[settings.neo4j_version].java_versions
    if java := _installed_java(fitting):
        return java
    newest = fitting[-1]
    home = await install_conda_program(f"openjdk {newest}.*", settings.cache_dir / f"java-{newest}")
    return home / "lib/jvm/bin/java"


def _installed_java(fitting: range) -> Path | None:
    java_home = os.environ.get("JAVA_HOME")
    for search_path in (f"{java_home}/bin", None) if java_home else (None,):
        java = shutil.which("java", path=search_path)
        if java and _major_version(java) in fitting:
            return Path(java).absolute()
    return None


def _major_version(java: str) -> int | None:
    report = subprocess.run([java, "-version"], capture_output=True, check=False).stderr
    found = re.search(rb'version "(\d+)', report)
    return int(found[1]) if found else None


def _pin_list(version: str) -> str:
    return files("convotree.localdb").joinpath("jars", f"{version}.txt").read_text()


def _file_name(coordinates: str) -> str:
    return f"{coordinates.replace(':', '-')}.jar"


def _maven_path(coordinates: str) -> str:
    group, artifact, version, *classifier = coordinates.split(":")
    name = "-".join([artifact, version, *classifier])
    return f"{group.replace('.', '/')}/{artifact}/{version}/{name}.jar"

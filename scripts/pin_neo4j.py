"""Write the coordinates and hashes of a Neo4j release's jars: `pin_neo4j.py VERSION`."""

import sys
import tomllib
from pathlib import Path

import jgo


def pin(version: str, lock_file: Path) -> None:
    lines = []
    for jar in tomllib.loads(lock_file.read_text())["dependencies"]:
        parts = (jar["groupId"], jar["artifactId"], jar["version"], jar.get("classifier"))
        lines.append(f"{':'.join(filter(None, parts))} {jar['sha256']}\n")
    target = Path(__file__).parent.parent / f"convotree/localdb/jars/{version}.txt"
    target.write_text("".join(sorted(lines)))


if __name__ == "__main__":
    pin(sys.argv[1], jgo.build(f"org.neo4j:neo4j:{sys.argv[1]}").path / "jgo.lock.toml")

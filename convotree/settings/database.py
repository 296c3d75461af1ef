"""Which Neo4j to use."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, Field, SecretStr

from convotree.settings.source import EnvironmentSettings

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
MemorySize = Annotated[str, Field(pattern=r"^[1-9][0-9]*[mMgG]$")]


class DatabaseSettings(EnvironmentSettings):
    data_dir: Folder = Field(default_factory=lambda: user_data_path("convotree", appauthor=False))
    cache_dir: Folder = Field(default_factory=lambda: user_cache_path("convotree", appauthor=False))
    neo4j_version: Literal["2026.08.1", "5.26.31"] = "2026.08.1"
    neo4j_heap: MemorySize = "2g"
    neo4j_page_cache: MemorySize = "1g"
    neo4j_replan_seconds: int = Field(60, ge=1, le=6 * 3600)
    maven_mirror: str | None = None

    neo4j_uri: str | None = Field(None, validation_alias="NEO4J_URI")
    neo4j_username: str = Field("neo4j", validation_alias="NEO4J_USERNAME")
    neo4j_password: SecretStr | None = Field(None, validation_alias="NEO4J_PASSWORD")
    neo4j_database: str = Field("neo4j", validation_alias="NEO4J_DATABASE")


@dataclass(frozen=True, slots=True)
class DatabaseAddress:
    uri: str
    username: str
    password: str = field(repr=False)
    database: str = "neo4j"

"""Which Neo4j to use."""

from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr

from convotree.settings.source import EnvironmentSettings


class DatabaseSettings(EnvironmentSettings):
    data_dir: Path = Field(default_factory=lambda: user_data_path("convotree", appauthor=False))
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

"""Who may call the server."""

from pydantic import SecretStr

from convotree.settings.source import EnvironmentSettings


class AccessSettings(EnvironmentSettings):
    api_key: SecretStr | None = None
    default_tenant: str = "default"

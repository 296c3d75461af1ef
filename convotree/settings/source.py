"""Where settings come from."""

from pydantic_settings import BaseSettings, SettingsConfigDict


class EnvironmentSettings(BaseSettings):
    """Fields are read from `CONVOTREE_*` variables, then from `.env`."""

    model_config = SettingsConfigDict(
        env_prefix="CONVOTREE_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
        validate_by_name=True,
    )

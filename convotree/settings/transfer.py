"""Import and export."""

from pydantic import PositiveInt

from convotree.settings.limits import MIB
from convotree.settings.source import EnvironmentSettings


class TransferSettings(EnvironmentSettings):
    max_transfer_bytes: PositiveInt = 8 * 1024 * MIB
    max_import_record_bytes: PositiveInt = 256 * MIB

"""Every setting, each a `CONVOTREE_*` variable."""

from convotree.settings.access import AccessSettings
from convotree.settings.background import BackgroundSettings
from convotree.settings.database import DatabaseSettings
from convotree.settings.limits import Limits
from convotree.settings.live import LiveSettings
from convotree.settings.memory import MemorySettings
from convotree.settings.search import SearchSettings
from convotree.settings.serving import ServingSettings
from convotree.settings.transfer import TransferSettings


class Settings(
    AccessSettings,
    BackgroundSettings,
    DatabaseSettings,
    Limits,
    LiveSettings,
    MemorySettings,
    SearchSettings,
    ServingSettings,
    TransferSettings,
):
    """The settings of a server or a command."""

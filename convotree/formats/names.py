"""The formats' names, apart from their code, so that `--help` need not load it."""

from enum import StrEnum


class ImportFormat(StrEnum):
    CONVOTREE = "convotree"
    CHATGPT = "chatgpt"
    CLAUDE = "claude"
    OASST = "oasst"
    OPENAI = "openai"
    SHAREGPT = "sharegpt"
    AGENT = "agent"


class ExportFormat(StrEnum):
    CONVOTREE = "convotree"
    OPENAI = "openai"
    MARKDOWN = "markdown"

"""The server's log: a line of JSON for each event, or plain text on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from convotree import telemetry
from convotree.errors import places_of
from convotree.settings import Settings


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    is_text = settings.log_format == "text" if settings.log_format else sys.stderr.isatty()
    handler.setFormatter(TextFormatter() if is_text else JsonFormatter())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("convotree").setLevel(logging.INFO)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
                "level": record.levelname.lower(),
                "logger": record.name,
                "process": record.process,
                "message": _message(record),
                **_details(record),
            }
        )


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        details = [f"{name}={value!r}" for name, value in _details(record).items()]
        return " ".join([_message(record), *details])


def _message(record: logging.LogRecord) -> str:
    """A library's exception is reduced to its kind and place: it may quote a conversation."""
    message = record.getMessage()
    if record.name == "asyncio":
        message = message.partition("\n")[0]
    if record.exc_info and (error := record.exc_info[1]):
        return f"{message.rstrip()}: {type(error).__name__}{places_of(error)}"
    return message


def _details(record: logging.LogRecord) -> dict[str, object]:
    span = telemetry.request_span.get()
    details = {
        "request_id": telemetry.request_id.get(),
        "trace_id": span and f"{span.get_span_context().trace_id:032x}",
        **getattr(record, "details", {}),
    }
    return {name: value for name, value in details.items() if value is not None}

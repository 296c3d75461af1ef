"""Fields that many formats have, however each spells them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import PydanticCustomError

from convotree.errors import BadInputError, LimitExceededError
from convotree.inputs import NewMessage, metadata_text, new_message
from convotree.records import JsonText, Role
from convotree.settings.limits import Limits

type JsonObject = dict[str, Any]

_ROLE_NAMES = {
    Role.USER: "user human prompter",
    Role.ASSISTANT: "assistant gpt chatgpt ai model bot agent bing bard critic"
    " function_call tool_call",
    Role.SYSTEM: "system developer",
    Role.TOOL: "tool function observation ipython tool_response function_response",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
_ZONE_SUFFIX = re.compile(r"\s*(UTC|GMT)$|\s+(?=[+-]\d\d:?\d\d$)")
_EPOCH_IN_MICROSECONDS = 1e14


class Shape(BaseModel):
    """Part of a file. The fields that it does not name are its `rest`, and are kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, defer_build=True)

    @property
    def rest(self) -> JsonObject:
        return filled(self.__pydantic_extra__ or {})


def filled(fields: Mapping[str, object]) -> JsonObject:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def folded(name: object) -> str:
    """An id or a type, without the case and spaces in which files differ."""
    return str(name or "").strip().lower()


def role_named(name: object) -> Role:
    if role := isinstance(name, str) and _ROLES.get(name.strip().lower().replace("-", "_")):
        return role
    raise PydanticCustomError("role", "Not a known role, such as user, assistant, system or tool")


def _moment(value: object) -> object:
    """Pydantic reads ISO 8601, and seconds or milliseconds since 1970. This adds the rest."""
    if isinstance(value, str):
        if value.lstrip()[:1].isalpha():
            with suppress(ValueError):
                return parsedate_to_datetime(value)
        return _ZONE_SUFFIX.sub("", value.strip()) or None
    if isinstance(value, int | float) and value > _EPOCH_IN_MICROSECONDS:
        return value / 1000
    return value


type Speaker = Annotated[Role, BeforeValidator(role_named)]
type Moment = Annotated[datetime | None, BeforeValidator(_moment)]


def shape_error(error: ValidationError, within: str = "") -> BadInputError:
    """The first fault, by its path in the record, and without its value."""
    fault = error.errors(include_input=False)[0]
    path = ".".join(str(step)[:60] for step in (within, *fault["loc"]) if step != "")
    cause = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
    return BadInputError(f"{path}: {cause}." if path else f"{cause}.")


def parsed(value: object) -> object:
    """Data sets made from tables hold a list as a string of JSON."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value) if value else None
    return value


def arguments_text(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    return json.dumps({} if arguments is None else arguments, ensure_ascii=False)


def message_with(limits: Limits, rest: JsonObject, **fields: Any) -> NewMessage:
    """A message with the `rest` as its metadata, or as its `raw` if too large for that."""
    try:
        return new_message(limits, metadata=rest or None, **fields)
    except LimitExceededError:
        return new_message(limits, raw=rest or None, **fields)


def session_metadata(limits: Limits, fields: JsonObject) -> JsonText | None:
    """If the fields are too large, the largest give way to a list of their names."""
    with suppress(LimitExceededError):
        return metadata_text(limits, fields)
    room = limits.max_metadata_bytes // 2
    kept, omitted = {}, []
    for size, key in sorted((len(json.dumps({key: value})), key) for key, value in fields.items()):
        room -= size
        if room >= 0:
            kept[key] = fields[key]
        else:
            omitted.append(key)
    return metadata_text(limits, {**kept, "omitted_fields": omitted})

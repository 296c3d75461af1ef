"""The subscriptions, and versions as clients see them."""

from collections.abc import AsyncGenerator

from convotree.errors import BadInputError
from convotree.operations import live
from convotree.resolvers.connections import decode_cursor, encode_cursor, whole_number
from convotree.resolvers.context import Context
from convotree.store.changes import Change, Version
from convotree.store.jobs import Job

_LISTING = "v"


def version_text(version: Version) -> str:
    return encode_cursor(_LISTING, *version)


def parse_version(text: object) -> Version:
    def parse(conversation_id: str, revision: object, sequence: object) -> Version:
        str.encode(conversation_id)
        return Version(conversation_id, whole_number(revision), whole_number(sequence))

    try:
        return decode_cursor(str(text), "", _LISTING, parse)
    except BadInputError:
        raise BadInputError("A Version must be one that this server gave out.") from None


def session_changes(
    _: None, context: Context, *, session_id: str, after_version: Version | None = None
) -> AsyncGenerator[Change]:
    return live.session_changes(context.caller, context.store, session_id, after_version)


def session_updates(
    _: None, context: Context, *, prefix: str | None = None, user_id: str | None = None
) -> AsyncGenerator[live.SessionUpdate]:
    return live.session_updates(context.caller, prefix, user_id)


def job_progress(_: None, context: Context, *, id: str) -> AsyncGenerator[Job]:
    return live.job_progress(context.caller, id)

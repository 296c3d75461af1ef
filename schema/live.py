"""Live updates."""

from typing import NewType

import strawberry
from strawberry import ID
from strawberry.types.scalar import ScalarDefinition

from convotree.resolvers import live
from convotree.schema.basics import MessageRef, SessionRef
from convotree.schema.fields import Argument, attribute, computed, field
from convotree.schema.jobs import Job
from convotree.store import changes

Version = NewType("Version", str)

SCALARS: dict[object, ScalarDefinition] = {
    Version: strawberry.scalar(
        name="Version",
        description="A state of a session. Keep it and pass it back; do not take it apart.",
        serialize=live.version_text,
        parse_value=live.parse_version,
    )
}


@strawberry.type
class SessionLiveFields:
    version = computed(
        changes.Version.of,
        Version,
        "Its present state. Select it beside `messages`, then give it to `sessionChanges` to hear "
        "of everything that the page does not show yet.",
    )


@strawberry.type(description="One step towards a session's present state. It may merge changes.")
class SessionChange:
    version: Version = attribute("Where this step leads: `afterVersion` for the next connection.")
    reset: bool = attribute(
        "Forget all messages before you apply this step. That happens when no version was given, "
        "when the session was cleared, and when the version is too old."
    )
    messages: list[MessageRef] = attribute(
        "Messages to add or replace, each parent ahead of its children."
    )
    deleted_ids: list[ID] = attribute("Messages to remove. You may never have had some of them.")
    session: SessionRef | None = attribute("The session, or null while there is none.")
    has_more: bool = attribute("This is one part of a large change, and the next follows at once.")


@strawberry.type(description="News of one session in a list.")
class SessionUpdate:
    session_id: ID = attribute("Which session.")
    session: SessionRef | None = attribute("The session as it is now, or null if it is gone.")


@strawberry.type(description="Streams, over graphql-transport-ws or server-sent events.")
class Subscription:
    session_changes = field(
        live.session_changes,
        SessionChange,
        "Keeps a copy of a session's tree equal to the stored one: first what was missed, then "
        "each change as it comes.",
        session_id=Argument(ID, "The session, which need not exist yet."),
        after_version=Argument(
            Version | None, "What you hold already. Without it, the whole tree is sent first."
        ),
    )
    session_updates = field(
        live.session_updates,
        SessionUpdate,
        "Each session that is created, changed or cleared from now on. Changes in quick "
        "succession may come as one.",
        prefix=Argument(str | None, "Only sessions whose id starts with this."),
        user_id=Argument(str | None, "Only this owner's sessions."),
    )
    job_progress = field(
        live.job_progress,
        Job,
        "A job as it is now, then after each step. The stream is complete when the job has ended.",
        id=Argument(ID, "The job's id."),
    )

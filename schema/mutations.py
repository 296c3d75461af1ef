"""The mutations on conversations."""

from typing import Any

import strawberry
from strawberry import ID

from convotree.resolvers import mutations
from convotree.schema.basics import JSON
from convotree.schema.fields import Argument, field
from convotree.schema.inputs import MessageInput, MessagePatch
from convotree.schema.message import Message
from convotree.schema.session import Session

_SESSION_ID = Argument(ID, "The session's id.")
_MESSAGE_ID = Argument(ID, "The message's id.")
_APPEND_OPTIONS: dict[str, Any] = {
    "parent_id": Argument(
        ID | None, "Follow this message instead of the head. A second child starts a branch."
    ),
    "parent_external_id": Argument(str | None, "As `parentId`, by your own id."),
    "as_root": Argument(bool, "Follow no message, as when the first one is edited.", False),
    "expected_head_id": Argument(ID | None, "Answer CONFLICT if this is no longer the head."),
    "user_id": Argument(
        str | None, "The session's owner. Once it has one, naming another is a CONFLICT."
    ),
    "embed": Argument(bool, "False puts embedding off until `generateEmbeddings`.", True),
    "extract_entities": Argument(bool, "False puts extraction off until `extractEntities`.", True),
}


@strawberry.type
class ConversationMutation:
    add_message = field(
        mutations.add_message,
        Message,
        "Store a message as the new head, in a new session if there is none. The answer follows "
        "the commit and waits for no model, unless `embedding` is selected. An edit or a "
        "regeneration is another message under the same parent, and the old branch stays.",
        session_id=_SESSION_ID,
        message=Argument(MessageInput, "The message."),
        **_APPEND_OPTIONS,
    )
    add_messages = field(
        mutations.add_messages,
        list[Message],
        "Store several messages, each under the one before: all of them or none. If the first "
        "ones are stored already under their `externalId`, the others go on from there.",
        session_id=_SESSION_ID,
        messages=Argument(list[MessageInput], "The messages, oldest first."),
        **_APPEND_OPTIONS,
    )
    update_message = field(
        mutations.update_message,
        Message,
        "Overwrite parts of a message. Whatever was derived from the old content is dropped.",
        id=_MESSAGE_ID,
        patch=Argument(MessagePatch, "The changes."),
    )
    append_content = field(
        mutations.append_content,
        Message,
        "Grow a STREAMING message. Sending the same piece again changes nothing.",
        id=_MESSAGE_ID,
        text=Argument(str, "The next piece of text."),
        offset=Argument(int, "The content's length before this piece, in Unicode code points."),
    )
    delete_message = field(
        mutations.delete_message,
        int,
        "Delete a message, and say how many were deleted. If the head goes, the nearest ancestor "
        "that is left takes its place, or failing that the newest leaf.",
        id=_MESSAGE_ID,
        subtree=Argument(
            bool, "Delete all below it too. Otherwise its children move up to its parent.", False
        ),
    )
    pop_message = field(
        mutations.pop_message,
        Message | None,
        "Delete the head and return it, atomically. Null if the session has no messages.",
        session_id=_SESSION_ID,
    )
    select_branch = field(
        mutations.select_branch,
        Session,
        "Make another branch the active one, for every client.",
        message_id=Argument(ID, "The newest leaf at or below this message becomes the head."),
    )
    fork_session = field(
        mutations.fork_session,
        Session,
        "Start a session with a copy of one path, and with its source's title, owner and metadata.",
        message_id=Argument(ID, "The path runs from the root to this message."),
        new_session_id=Argument(ID, "The new session's id. One that is taken is a CONFLICT."),
    )
    upsert_session = field(
        mutations.upsert_session,
        Session,
        "Create or change a session. What is left out stays as it is.",
        id=_SESSION_ID,
        title=Argument(str | None, "Its title. Null removes it."),
        user_id=_APPEND_OPTIONS["user_id"],
        metadata=Argument(JSON | None, "Keys to set. A key given as null is removed."),
    )
    clear_session = field(
        mutations.clear_session,
        int,
        "Delete a session, its messages, its summary and its mentions of entities, and say how "
        "many messages it had. The entities themselves stay.",
        id=_SESSION_ID,
        keep_session=Argument(bool, "Leave it empty, with its title, owner and metadata.", False),
        include_reasoning=Argument(
            bool, "Also delete its reasoning traces from neo4j-agent-memory. Needs admin.", False
        ),
    )

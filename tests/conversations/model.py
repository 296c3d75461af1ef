"""A session as plain dicts, with every rule spelled out the slow way."""

from copy import deepcopy

DEFAULTS = {
    **dict.fromkeys(["externalId", "name", "parts", "toolCallId", "raw", "usage"]),
    "content": "",
    "toolCalls": [],
    "status": "COMPLETE",
    "metadata": {},
}


def merge(stored, patch):
    kept = {key: value for key, value in stored.items() if key not in patch}
    return kept | {key: value for key, value in patch.items() if value is not None}


def refs(ids):
    return [{"id": message_id} for message_id in ids]


def ref(message_id):
    return message_id and {"id": message_id}


class ModelSession:
    def __init__(self, session_id):
        self.id = session_id
        self.exists = False
        self.own = {"title": None, "userId": None, "metadata": {}}
        self.messages = {}
        self.head = None
        self.sequence = 0
        self.clock = ""

    def add(self, given, parent_id, message_id, server_time):
        if "timestamp" not in given:
            assert server_time > self.clock
            self.clock = server_time
        self.exists, self.head, self.sequence = True, message_id, self.sequence + 1
        self.messages[message_id] = {
            **DEFAULTS,
            "timestamp": server_time,
            **deepcopy(given),
            "id": message_id,
            "sessionId": self.id,
            "parentId": parent_id,
            "sequence": self.sequence,
        }
        return self.messages[message_id]

    def children(self, parent_id):
        return [m["id"] for m in self.messages.values() if m["parentId"] == parent_id]

    def path(self, message_id):
        return [*self.path(self.messages[message_id]["parentId"]), message_id] if message_id else []

    def subtree(self, message_id):
        return [other for other in self.messages if message_id in self.path(other)]

    def newest_leaf(self, message_id):
        return [other for other in self.subtree(message_id) if not self.children(other)][-1]

    def view(self, name, target):
        active = self.path(self.head)
        if name == "throughId":
            return active if target in active else self.path(self.newest_leaf(target))
        return {"ACTIVE": active, "ALL": list(self.messages), "upToId": self.path(target)}[name]

    def delete(self, message_id, subtree):
        active = self.path(self.head)
        doomed = self.subtree(message_id) if subtree else [message_id]
        for child in self.children(message_id):
            self.messages[child]["parentId"] = self.messages[message_id]["parentId"]
        for each in doomed:
            del self.messages[each]
        if self.head in doomed:
            leaves = [each for each in self.messages if not self.children(each)]
            self.head = ([each for each in active if each not in doomed] or leaves or [None])[-1]
        return len(doomed)

    def fork(self, message_id, session_id, new_ids):
        copy = ModelSession(session_id)
        copy.own = deepcopy(self.own)
        for old_id, new_id in zip(self.path(message_id), new_ids, strict=True):
            assert new_id not in self.messages
            copy.add(self.messages[old_id], copy.head, new_id, None)
        return copy

    def cleared(self, keep):
        empty = ModelSession(self.id)
        if keep:
            empty.exists, empty.own, empty.sequence = True, self.own, self.sequence
        return empty

    def as_read(self):
        if not self.exists:
            return None
        active = [self.messages[message_id] for message_id in self.path(self.head)]
        spoken = [message["content"] for message in active if message["content"].strip()]
        usages = [message["usage"] for message in self.messages.values() if message["usage"]]
        return {
            "id": self.id,
            **self.own,
            "messageCount": len(self.messages),
            "firstMessagePreview": spoken[0][:100] if spoken else None,
            "lastMessagePreview": active[-1]["content"][:100] if active else None,
            "firstMessageAt": active[0]["timestamp"] if active else None,
            "lastMessageAt": active[-1]["timestamp"] if active else None,
            "inputTokens": sum(usage["inputTokens"] or 0 for usage in usages),
            "outputTokens": sum(usage["outputTokens"] or 0 for usage in usages),
            "head": ref(self.head),
            "roots": refs(self.children(None)),
            "messages": {
                "totalCount": len(self.messages),
                "nodes": [self._message_as_read(message) for message in self.messages.values()],
            },
        }

    def _message_as_read(self, message):
        active, children = self.path(self.head), self.children(message["id"])
        siblings = self.children(message["parentId"])
        return {
            **message,
            "isActive": message["id"] in active,
            "parent": ref(message["parentId"]),
            "session": {"id": self.id},
            "children": refs(children),
            "next": ref(
                ([child for child in children if child in active] or children or [None])[-1]
            ),
            "ancestors": refs(self.path(message["parentId"])[-3:]),
            "siblings": refs(siblings[:2]),
            "siblingCount": len(siblings),
            "siblingIndex": siblings.index(message["id"]),
        }

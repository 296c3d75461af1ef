"""Extraction and entities as tests call them, and a stand-in for the model."""

import json
import re

from tests.support.api import eventually

COUNTERS = """state error processed total messagesProcessed
  entitiesExtracted entitiesCreated entitiesMerged relationsExtracted"""
EXTRACT = """mutation(
  $id: ID! = "s", $skip: Boolean! = true, $relations: Boolean! = true, $batch: Int! = 50,
  $user: String, $wait: Int! = 0
) {
  extractEntities(
    sessionId: $id, skipExisting: $skip, extractRelations: $relations, batchSize: $batch,
    userId: $user, waitSeconds: $wait
  ) { id }
}"""
JOB = f"query($id: ID!) {{ job(id: $id) {{ ... on ExtractionJob {{ {COUNTERS} }} }} }}"
ENTITIES = """query($session: ID, $user: String, $prefix: String, $type: String) {
  entities(sessionId: $session, userId: $user, prefix: $prefix, type: $type) {
    id name type aliases mentionCount messages { content }
    relations { type confidence source { name } target { name } evidence { content } }
  }
}"""
UPDATE = (
    "mutation($id: ID!, $text: String) { updateMessage(id: $id, patch: {content: $text}) { id } }"
)
DELETE = "mutation($id: ID!) { deleteMessage(id: $id) }"

KNOWN = re.compile(
    r"(?P<PERSON>Sarah(?: Chen| Miller)?|Bob)|(?P<ORGANIZATION>Acme \w*Corp\w*|ACME|Org\d+)"
    r"|(?<=in )(?P<LOCATION>Jordan)"
)


def read_as_a_model(request):
    """Finds the KNOWN names. In "X works at Y", the first name works at the last."""
    reply = {"entities": [], "relations": []}
    for item in json.loads(request["messages"][1]["content"]):
        where, found = {"message": item["message"]}, list(KNOWN.finditer(item["text"]))
        reply["entities"] += [where | {"name": name[0], "type": name.lastgroup} for name in found]
        if "works at" in item["text"]:
            ends = {"source": found[0][0], "target": found[-1][0]}
            reply["relations"].append(where | ends | {"type": "works at"})
    return reply


def finished(api, job_id):
    eventually(lambda: api.run(JOB, id=job_id)["state"] in ("DONE", "FAILED"))
    return api.run(JOB, id=job_id)


def extract(api, **variables):
    return finished(api, api.run(EXTRACT, **variables)["id"])


def settle(api):
    eventually(lambda: not api.run("{ status { pendingExtraction } }")["pendingExtraction"])


def entities(api, **filters):
    return {entity["name"]: entity for entity in api.run(ENTITIES, **filters)}


def counts(api, **filters):
    return {name: entity["mentionCount"] for name, entity in entities(api, **filters).items()}


def relations(entity):
    return {
        (each["source"]["name"], each["type"], each["target"]["name"]): [
            message["content"] for message in each["evidence"]
        ]
        for each in entity["relations"]
    }


def graph(cypher):
    """Everything that extraction writes, with all its properties."""
    return cypher(
        """MATCH (e:Entity) OPTIONAL MATCH (e)<-[r]-(other)
        RETURN properties(e), type(r), properties(r), other.id ORDER BY e.id, other.id, r.type"""
    )

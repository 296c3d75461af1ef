"""Searches and jobs, as tests call them."""

from tests.support.api import eventually

MODES = ("HYBRID", "SEMANTIC", "KEYWORD")

SEARCH = """query(
  $query: String!, $sessionId: ID, $userId: String, $limit: Int! = 10, $minScore: Float! = 0,
  $metadataFilter: JSON, $roles: [Role!], $timestampAfter: DateTime, $timestampBefore: DateTime,
  $branches: Branches! = ALL, $mode: SearchMode! = HYBRID, $rerank: Boolean! = false
) {
  searchMessages(
    query: $query, sessionId: $sessionId, userId: $userId, limit: $limit, minScore: $minScore,
    metadataFilter: $metadataFilter, roles: $roles, timestampAfter: $timestampAfter,
    timestampBefore: $timestampBefore, branches: $branches, mode: $mode, rerank: $rerank
  ) { unindexedCount warning hits { score similarity snippet message { id content } } }
}"""
JOB_FIELDS = "id state processed total error ... on EmbeddingJob { embedded }"
GENERATE = f"""mutation($sessionId: ID, $batchSize: Int! = 100, $waitSeconds: Int! = 20) {{
  generateEmbeddings(sessionId: $sessionId, batchSize: $batchSize, waitSeconds: $waitSeconds) {{
    {JOB_FIELDS}
  }}
}}"""
CANCEL = f"mutation($id: ID!) {{ cancelJob(id: $id) {{ {JOB_FIELDS} }} }}"


def say(api, session_id, *messages, **options):
    return api.add(session_id, *messages, extractEntities=False, **options)


def search(api, query, **arguments):
    return api.run(SEARCH, query=query, **arguments)


def found(api, query, **arguments):
    return [hit["message"]["content"] for hit in search(api, query, **arguments)["hits"]]


def status(api):
    return api.run(
        "{ status { version embeddingModel pendingIndexing pendingExtraction failed lastError } }"
    )


def indexed(api):
    eventually(lambda: status(api)["pendingIndexing"] == 0, seconds=120)


def job(api, job_id):
    return api.run(f"query($id: ID!) {{ job(id: $id) {{ {JOB_FIELDS} }} }}", id=job_id)


def finished(api, job_id):
    eventually(lambda: job(api, job_id)["state"] not in ("QUEUED", "RUNNING"))
    return job(api, job_id)


def embedding(api, message_id):
    return api.run("query($id: ID!) { message(id: $id) { embedding } }", id=message_id)["embedding"]

"""What a search finds, with the real local model."""

import json

import numpy as np
import pytest

from tests.support.searching import GENERATE, MODES, SEARCH, embedding, found, indexed, say, search

UPDATE = (
    "mutation($id: ID!, $patch: MessagePatch!) { updateMessage(id: $id, patch: $patch) { id } }"
)
SMALL_TALK = [
    "The weather has been lovely all week.",
    "Could you summarize the quarterly report for me?",
    "The connection to the server was reset with an error, so we retried.",
    "We should refactor the loader in the app before the release.",
    "My sister is learning to play the cello.",
    "Remind me to buy oat milk and eggs.",
]
NEEDLES = {
    "ERR_CONN_4021": "It died with ERR_CONN_4021 at noon",
    "what did we do about ERR_CONN_4021 on the server?": "It died with ERR_CONN_4021 at noon",
    "src/app/loader.py": "See /srv/src/app/loader.py:12",
    "loader.py": "See /srv/src/app/loader.py:12",
    "田中": "昨日は田中さんと京都へ行きました",
    "to be or not to be": "To be, or not to be",
    "C++": "I mostly write C++ these days",
    "who is Zbigniew?": "Ask Zbigniew",
}


def test_a_message_is_found_by_the_search_that_follows_its_write(start):
    with start(poll_seconds=600) as api:
        for mode, animal in zip(MODES, ("giraffe", "walrus", "penguin"), strict=True):
            say(api, "zoo", f"We fed the {animal} today")
            result = search(api, animal, mode=mode)
            assert result["hits"][0]["message"]["content"] == f"We fed the {animal} today"
            assert result["unindexedCount"] == 0


def test_exact_matches_come_first(api):
    say(api, "s", *SMALL_TALK, *set(NEEDLES.values()), "I mostly write C these days")
    for query, needle in NEEDLES.items():
        for mode in ("HYBRID", "KEYWORD"):
            assert found(api, query, mode=mode)[0] == needle, (query, mode)


def test_no_character_of_a_query_is_an_operator(api):
    say(api, "s", *SMALL_TALK, 'He said "a/b" AND left')
    for query in ('"', "a/b", "AND", "a OR", "NOT", "(", "x\\", "*", "tags:*", "\0", "~^:{}[]!"):
        for mode in MODES:
            hits = found(api, query, mode=mode)
            assert query not in ("a/b", "AND") or mode == "SEMANTIC" or "a/b" in hits[0]
    assert found(api, "tags:*", mode="KEYWORD") == []
    long_query = " ".join(f"word{number}" for number in range(2000)) + " quarterly"
    assert found(api, long_query, mode="KEYWORD") == [SMALL_TALK[1]]


def test_meaning_is_found_without_a_shared_word(api):
    say(api, "s", *SMALL_TALK, "I like tea")
    for mode in ("HYBRID", "SEMANTIC"):
        assert found(api, "favourite beverage", mode=mode)[0] == "I like tea"
        assert found(api, "which musical instrument?", mode=mode)[0] == SMALL_TALK[4]
    assert found(api, "favourite beverage", mode="KEYWORD") == []


def test_the_answer_to_a_matching_question_is_found(api):
    # With these, the answer is not among the hundred best of either index.
    say(api, "other", *(f"wedding {number}" for number in range(110)))
    say(api, "s", *SMALL_TALK, "How long have you been married?", "Oh, ask my cat.", *SMALL_TALK)
    query = "how long has the couple been married"
    assert "Oh, ask my cat." not in found(api, query, mode="SEMANTIC", limit=100)
    assert "Oh, ask my cat." in found(api, query)


def test_a_named_speaker_and_a_named_date_count(api):
    for name, day in [("Ada", "2024-03-05"), ("Grace", "2024-03-05"), ("Ada", "2024-08-20")]:
        turn = {"name": name, "timestamp": day, "content": "I went hiking in the hills"}
        say(api, f"{name} {day}", turn)

    def best(query):
        document = (
            "query($q: String!) { searchMessages(query: $q) { hits { message { sessionId } } } }"
        )
        return api.run(document, q=query)["hits"][0]["message"]["sessionId"]

    assert best("Where did Grace hike?") == "Grace 2024-03-05"
    assert best("Where did Ada hike in March 2024?") == "Ada 2024-03-05"
    assert best("Where did Ada hike on 18 August?") == "Ada 2024-08-20"


def test_the_end_of_a_100_kb_message_is_found_and_shown(api):
    sentence = "The lighthouse keeper adopted a three-legged greyhound."
    filler = "".join(f"Invoice {number} was paid in full. " for number in range(3300))
    assert len(filler) > 100_000
    [long_id] = say(api, "long", filler + sentence)
    say(api, "short", *SMALL_TALK)
    indexed(api)
    for mode in MODES:
        hit = search(api, "lighthouse keeper's greyhound", mode=mode)["hits"][0]
        assert hit["message"]["id"] == long_id
        assert sentence in hit["snippet"]
        assert len(hit["snippet"]) < 500
    # Its hundred passages do not crowd out other messages.
    assert len(found(api, "invoice paid in full", mode="SEMANTIC", limit=5)) == 5


def test_scores_and_similarities_mean_what_the_schema_says(api):
    ids = say(api, "s", *SMALL_TALK)
    vectors = {key: np.array(embedding(api, key)) for key in ids}
    for mode in MODES:
        hits = search(api, SMALL_TALK[2], mode=mode)["hits"]
        scores = [hit["score"] for hit in hits]
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
        for hit in hits:
            cosine = vectors[ids[2]] @ vectors[hit["message"]["id"]]
            expected = None if mode == "KEYWORD" else pytest.approx((1 + cosine) / 2, abs=1e-4)
            assert hit["similarity"] == expected
            assert mode != "SEMANTIC" or hit["score"] == hit["similarity"]
        above = found(api, SMALL_TALK[2], mode=mode, minScore=0.9)
        assert above == ([] if mode == "KEYWORD" else [SMALL_TALK[2]])


def test_the_similarity_of_a_hit_by_words_alone_is_read_only_if_selected(api):
    lessons = (f"My sister is learning to play the cello, lesson {n}" for n in range(120))
    *_, ticket = say(api, "s", *lessons, "Ticket ZX81 was closed after the firmware rollback")
    indexed(api)

    def best_hit(fields):
        query = json.dumps("my sister learning to play the cello ZX81")
        with api.statements() as sent:
            result = api.run(f"{{ searchMessages(query: {query}) {{ hits {{ {fields} }} }} }}")
        return result["hits"][0], any("similarity.cosine" in statement for statement, _ in sent)

    assert best_hit("message { id }") == ({"message": {"id": ticket}}, False)
    hit, was_read = best_hit("similarity")
    assert was_read
    assert 0 < hit["similarity"] < 1


def test_reranking_works_over_local_vectors(cohere, start):
    with start(**cohere.settings, embedding_model="Xenova/all-MiniLM-L6-v2") as api:
        say(api, "s", "apple pie with a lot of cream on top", "apple juice", "apple", " ")
        hits = search(api, "apple pie", rerank=True, limit=2)["hits"]
        assert [(hit["snippet"], hit["score"]) for hit in hits] == [
            ("apple", 1),
            ("apple juice", 0.5),
        ]
        assert found(api, "apple", rerank=True, sessionId="none") == []
        cohere.fail("rerank", 402)
        assert api.error(SEARCH, query="apple", rerank=True)[0] == "UNAVAILABLE"
    assert cohere.requests["embed"] == []


def test_the_index_follows_edits_streams_deletes_and_owners(api, cypher):
    [edited, deleted, streamed] = say(
        api, "s", "a red apple", "a green pear", {"content": "a ripe", "status": "STREAMING"}
    )
    assert found(api, "ripe", mode="KEYWORD") == []
    before = embedding(api, edited)
    api.run(UPDATE, id=edited, patch={"content": "a yellow banana"})
    api.run(UPDATE, id=streamed, patch={"status": "COMPLETE"})
    api.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=deleted)
    assert found(api, "apple pear", mode="KEYWORD") == []
    assert embedding(api, edited) not in (None, before)

    api.run(UPDATE, id=edited, patch={"metadata": {"vote": "down"}})
    api.run('mutation { upsertSession(id: "s", userId: "ada") { id } }')
    for mode in MODES:
        assert set(found(api, "ripe banana", mode=mode, userId="ada")) == {
            "a ripe",
            "a yellow banana",
        }
        assert found(api, "ripe banana", mode=mode, metadataFilter={"vote": "down"}) == [
            "a yellow banana"
        ]

    api.run('mutation { clearSession(id: "s") }')
    assert cypher("MATCH (p:Passage) RETURN count(p)") == [[0]]


def test_tool_calls_are_found_by_their_words_and_not_embedded(cohere, remote):
    def call(name, /, **arguments):
        return [{"id": "1", "name": name, "arguments": json.dumps(arguments)}]

    def hits(query, mode="KEYWORD"):
        return [hit["message"]["id"] for hit in search(remote, query, mode=mode)["hits"]]

    booking = call("book_flight", note="aisle\nseat", name="田中", broken="\ud800")
    [silent, spoken] = say(
        remote,
        "s",
        {"role": "ASSISTANT", "content": "", "toolCalls": booking},
        {"role": "ASSISTANT", "content": "One moment", "toolCalls": call("getWeather", at="Oslo")},
    )
    for query in ("book_flight", "flights", "seat", "田中"):
        assert hits(query) == [silent], query
    assert hits("weather") == hits("moment") == [spoken]
    assert hits("book_flight", "HYBRID")[0] == silent
    assert search(remote, "Oslo")["hits"][0]["snippet"] == 'getWeather {"at": "Oslo"}'

    remote.run(UPDATE, id=spoken, patch={"toolCalls": call("getWeather", at="Lima")})
    assert (hits("Oslo"), hits("Lima")) == ([], [spoken])
    assert embedding(remote, spoken)
    assert (embedding(remote, silent), remote.run(GENERATE)["total"]) == (None, 0)
    sent = [body for body in cohere.requests["embed"] if body["input_type"] == "search_document"]
    assert {text for body in sent for text in body["texts"]} == {"One moment"}


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ({"query": " \n"}, "BAD_INPUT", "blank"),
        ({"metadataFilter": {"a": {"$regex": "x"}}}, "BAD_INPUT", "$regex"),
        ({"limit": -1}, "BAD_INPUT", "limit"),
        ({"rerank": True}, "BAD_INPUT", "CO_API_KEY"),
        ({"limit": 201}, "LIMIT_EXCEEDED", "CONVOTREE_MAX_SEARCH_LIMIT"),
        ({"query": "x" * 300_000}, "LIMIT_EXCEEDED", "CONVOTREE_MAX_SEARCH_QUERY_BYTES"),
    ],
)
def test_bad_input_names_its_cause(serve, arguments, code, cause):
    found_code, message = serve().error(SEARCH, **{"query": "hello", **arguments})
    assert found_code == code
    assert cause in message

"""Whether a context holds the turns that answer its query."""

from pathlib import Path
from statistics import mean

from benchmarks.histories import locomo
from benchmarks.serving import add, until_indexed
from benchmarks.speed.graphql_side import GraphQLSide

TARGET = 0.85
CONTEXT = """query($id: ID!, $query: String) {
  session(id: $id) { context(maxTokens: 2000, query: $query) {
    messages { externalId } recalled { message { externalId } } tokenCount
  } }
}"""


async def evidence_share(server: GraphQLSide, data: Path, size: int | None) -> bool:
    """The share of a question's evidence turns that a context of 2,000 tokens holds."""
    histories = list(locomo(data))
    for history in histories:
        turns = [turn for session in history.sessions.values() for turn in session]
        await add(server, history.user, turns, user=history.user, embed=True)
    await until_indexed(server)
    outcomes, tokens = [], []
    for history in histories:
        for question, evidence in history.questions[:size]:
            answer = await server.ask(CONTEXT, id=history.user, query=question)
            context = answer["session"]["context"]
            held = [*context["messages"], *(hit["message"] for hit in context["recalled"])]
            outcomes.append((len(evidence & {turn["externalId"] for turn in held}), len(evidence)))
            tokens.append(context["tokenCount"])
    share = mean(found / wanted for found, wanted in outcomes)
    pooled = sum(found for found, _ in outcomes) / sum(wanted for _, wanted in outcomes)
    print(f"{len(outcomes)} questions, {mean(tokens):.0f} tokens on average, {max(tokens)} at most")
    print(f"evidence held: {share:.3f} as a mean over questions, {pooled:.3f} of all turns")
    return share >= TARGET

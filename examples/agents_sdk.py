"""An agent of the OpenAI Agents SDK whose history is kept in convotree.

OPENAI_API_KEY=... python examples/agents_sdk.py
"""

import asyncio

from agents import Agent, Model, Runner, function_tool, set_tracing_disabled
from convotree_client import AsyncClient
from convotree_client.agents import ConvotreeSession


@function_tool
def kilometres(miles: float) -> float:
    """Convert miles to kilometres."""
    return round(miles * 1.609344, 1)


async def main(model: Model | None = None) -> None:
    agent = Agent("Assistant", instructions="Answer briefly.", tools=[kilometres], model=model)
    async with AsyncClient() as client:
        session = ConvotreeSession("agents-sdk", client, user_id="example-user")
        for question in ("How far is 26.2 miles in kilometres?", "What race has that length?"):
            result = await Runner.run(agent, question, session=session)
            print(result.final_output)


if __name__ == "__main__":
    set_tracing_disabled(True)  # Or the SDK would upload the conversation as a trace.
    asyncio.run(main())

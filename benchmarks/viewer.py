"""How the viewer copes with a long session, in headless Chromium.

python -m benchmarks.viewer [--messages 10000] [--data-dir PATH]
"""

import argparse
import asyncio
import random
import statistics
import tempfile
from pathlib import Path
from time import perf_counter
from uuid import uuid4

from playwright.async_api import Page, async_playwright

from benchmarks.serving import without_workers
from benchmarks.speed.graphql_side import GraphQLSide
from tests.support.browser import QUIET, installed_chromium

ADD = """mutation($id: ID!, $messages: [MessageInput!]!, $parent: ID) {
  addMessages(sessionId: $id, messages: $messages, parentId: $parent) { id }
}"""
SCROLL = """async (box) => {
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 600; ) {
    box.scrollTop -= 60;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}"""


async def plant(side: GraphQLSide, session: str, size: int) -> None:
    """A fork about every 250 messages."""
    chance, parent, stored = random.Random(0), None, 0
    while stored < size:
        turns = range(stored, min(size, stored + chance.randint(100, 400)))
        messages = [
            {
                "role": ("USER", "ASSISTANT")[turn % 2],
                "content": f"Turn {turn}. " + "A sentence of a chat. " * chance.choice([1, 4, 30]),
            }
            for turn in turns
        ]
        added = (await side.ask(ADD, id=session, messages=messages, parent=parent))["addMessages"]
        parent, stored = chance.choice(added[-60:])["id"], turns.stop


async def look(page: Page, url: str) -> None:
    start = perf_counter()
    await page.goto(url)
    for name, selector in (
        ("The latest messages", "article:last-child:not(.loading)"),
        ("The whole tree", "#leaves:has-text('branch')"),
    ):
        await page.wait_for_selector(selector, timeout=600_000)
        print(f"{name}: on screen after {1000 * (perf_counter() - start):.0f} ms")
    for name, selector in (("conversation", "#thread"), ("tree", "#drawing")):
        frames = await page.locator(selector).evaluate(SCROLL)
        slow = statistics.quantiles(frames, n=20)[-1]
        print(
            f"Scrolling the {name}, 60 pixels a frame: median frame {statistics.median(frames):.0f}"
            f" ms, 95% {slow:.0f} ms, worst {max(frames):.0f} ms"
        )
    print(f"Elements in the page: {await page.locator('*').count()}")


async def measure(folder: Path, size: int) -> None:
    async with without_workers(folder) as side, async_playwright() as playwright:
        session = str(uuid4())
        await plant(side, session, size)
        browser = await playwright.chromium.launch(executable_path=installed_chromium(), args=QUIET)
        for visit in ("First visit, with Neo4j still planning its statements", "Second visit"):
            print(visit)
            page = await browser.new_page(viewport={"width": 1400, "height": 860})
            await look(page, f"http://127.0.0.1:{side.port}/#session={session}")
            await page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--data-dir", type=Path, help="A temporary folder by default.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(options.data_dir or Path(folder), options.messages))


if __name__ == "__main__":
    main()

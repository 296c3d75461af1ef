"""Sends requests just under and far over each limit to a server whose memory is capped.

    python -m benchmarks.limits [--memory 2048] [--only WORD]

Linux only. Exits with 1 if an answer is wrong, or the server runs out of memory.
"""

import argparse
import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from uuid import uuid4

import psutil

from convotree.localdb import provide_database
from convotree.settings.database import DatabaseSettings
from convotree.settings.limits import MIB, Limits
from tests.support import limit_cases
from tests.support.servers import Server, variables_for

_CROWD = 16


@contextmanager
def watching(server):
    """Yields the server's peak memory, and the longest that a health check had to wait."""
    process, seen, is_done = psutil.Process(server.process.pid), [0, 0], threading.Event()

    def sample_memory():
        seen[0] = process.memory_info().rss
        while not is_done.wait(0.005):
            seen[0] = max(seen[0], process.memory_info().rss)

    def sample_waits():
        with server.client().http as http:
            while not is_done.wait(0.02):
                seen[1] = max(seen[1], http.get("/healthz").elapsed.total_seconds())

    with ThreadPoolExecutor() as pool:
        samplers = [pool.submit(sample_memory), pool.submit(sample_waits)]
        try:
            yield seen
        finally:
            is_done.set()
    for sampler in samplers:
        sampler.result()


def try_case(server, api, case, clients=1, send=limit_cases.post):
    """A crowd may be thinned for want of room or of time, but not turned away altogether."""
    body, process = case.body().encode(), psutil.Process(server.process.pid)
    busy_before = sum(process.cpu_times()[:2])
    with watching(server) as seen, ThreadPoolExecutor(clients) as pool:
        started = time.perf_counter()
        answers = list(pool.map(lambda _: send(api, body), range(clients)))
        seconds = time.perf_counter() - started
    busy = sum(process.cpu_times()[:2]) - busy_before
    served = [errors for errors in answers if not _is_shed(errors)]
    problems = [limit_cases.problem_with(case, errors) for errors in served or answers]
    problem = next(filter(None, problems), None)
    name, outcome = case.name, "answered" if case.is_allowed else "refused"
    if clients > 1:
        name += f", {clients} at once" + ("" if send is limit_cases.post else " over WebSockets")
        outcome = f"{len(served)} {outcome}"
    times = (f"{each:.2f}" for each in (seconds, busy, seen[1]))
    cells = (name, f"WRONG: {problem}" if problem else outcome, *times, f"{seen[0] // MIB} |")
    print(f"| `{case.limit}`", *cells, sep=" | ", flush=True)
    return problem is None


def _is_shed(errors):
    causes = ("CONVOTREE_MAX_CONCURRENT_", "CONVOTREE_MAX_REQUEST_SECONDS")
    return any(cause in error["message"] for error in errors for cause in causes)


def measure(address, arguments):
    limits = Limits()
    variables = variables_for(address, f"limits-{uuid4().hex}") | {
        "CONVOTREE_BACKGROUND": "false",
        "CONVOTREE_INDEX_WAIT_SECONDS": "0",
        "CONVOTREE_MAX_REQUEST_SECONDS": str(arguments.seconds),
    }
    chosen = [c for c in limit_cases.cases(limits) if arguments.only in f"{c.limit} {c.name}"]
    heavy = [
        c for c in chosen if c.limit.startswith(("max_re", "max_message")) and "summ" not in c.limit
    ]
    with Server(variables) as server:
        api = server.wait_until_ready().client()
        api.http.timeout = None
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, [arguments.memory * MIB] * 2)
        limit_cases.plant(api, limits)
        print("| Limit | Request | Outcome | Seconds | Processor | Others waited | Peak MiB |")
        print("|---|---|---|--:|--:|--:|--:|")
        outcomes = [try_case(server, api, case) for case in chosen]
        if arguments.crowds:
            outcomes += [try_case(server, api, case, _CROWD) for case in heavy]
            outcomes += [
                try_case(server, api, case, _CROWD, limit_cases.send_over_socket)
                for case in heavy
                if case.limit == "max_response_bytes"
            ]
        return all(outcomes) and "MemoryError" not in server.log


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memory", type=int, default=2048, help="The cap, in MiB.")
    parser.add_argument("--seconds", default=Limits().max_request_seconds, help="For a request.")
    parser.add_argument("--only", default="", help="A word in a limit's or a request's name.")
    parser.add_argument("--crowds", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--data-dir", help="A local database to use instead of a temporary one.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        settings = DatabaseSettings(data_dir=arguments.data_dir or folder, neo4j_uri=None)
        async with provide_database(settings) as address:
            return await asyncio.to_thread(measure, address, arguments)


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))

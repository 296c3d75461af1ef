"""Whether search finds the turns that answer a question, on LoCoMo and QMSum.

The questions and their evidence are the work of each set's authors: LoCoMo by Maharana et al.
(2024), QMSum by Zhong et al. (2021).
"""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

import uvloop

from benchmarks.search.serving import MODES, serving, store_once, top_ten, until_indexed

UNANSWERABLE_CATEGORY = 5


@dataclass
class History:
    """One user's sessions, and questions with the `externalId`s of their evidence."""

    user: str
    sessions: dict[str, list[dict[str, str]]]
    questions: list[tuple[str, set[str]]]


def locomo(path: Path) -> Iterator[History]:
    for number, sample in enumerate(json.loads(path.read_bytes())):
        conversation, sessions = sample["conversation"], {}
        for key in filter(re.compile(r"session_\d+").fullmatch, conversation):
            told = datetime.strptime(
                conversation[f"{key}_date_time"], "%I:%M %p on %d %B, %Y"
            ).replace(tzinfo=UTC)
            sessions[key] = [
                {
                    "role": "USER" if turn["speaker"] == conversation["speaker_a"] else "ASSISTANT",
                    "name": turn["speaker"],
                    "content": f"{turn['text']} {turn.get('blip_caption', '')}".strip(),
                    "timestamp": told.isoformat(),
                    "externalId": turn["dia_id"],
                }
                for turn in conversation[key]
            ]
        turns = {message["externalId"] for session in sessions.values() for message in session}
        questions = [
            (question["question"], evidence)
            for question in sample["qa"]
            if question["category"] != UNANSWERABLE_CATEGORY
            and (evidence := turns & set(re.findall(r"D\d+:\d+", " ".join(question["evidence"]))))
        ]
        yield History(f"locomo-{number}", sessions, questions)


def qmsum(path: Path) -> Iterator[History]:
    for number, meeting in enumerate(map(json.loads, path.read_bytes().splitlines())):
        turns = [
            {
                "role": "USER",
                "name": turn["speaker"],
                "content": turn["content"],
                "externalId": str(place),
            }
            for place, turn in enumerate(meeting["meeting_transcripts"])
        ]
        questions = [
            (
                question["query"],
                {
                    str(place)
                    for first, last in question["relevant_text_span"]
                    for place in range(int(first), int(last) + 1)
                },
            )
            for question in meeting["specific_query_list"]
        ]
        yield History(f"qmsum-{number}", {"meeting": turns}, questions)


def row(name: str, mode: str, outcomes: list[tuple[list[str], set[str]]]) -> str:
    """An outcome is the ten hits and the evidence."""
    found = [(len(evidence.intersection(hits)), evidence) for hits, evidence in outcomes]
    figures = (
        mean(count / len(evidence) for count, evidence in found),
        mean(count / 10 for count, _ in found),
        mean(count > 0 for count, _ in found),
        mean(not evidence.isdisjoint(hits[:1]) for hits, evidence in outcomes),
    )
    return f"| {name} | {mode} | {len(outcomes)} | {' | '.join(f'{x:.3f}' for x in figures)} |"


async def main(options: argparse.Namespace) -> None:
    readers = {"LoCoMo": (locomo, options.locomo), "QMSum": (qmsum, options.qmsum)}
    sets = {name: list(read(path)) for name, (read, path) in readers.items() if path}
    async with serving(options.folder) as server:
        for history in (history for histories in sets.values() for history in histories):
            for key, messages in history.sessions.items():
                await store_once(server, f"{history.user}/{key}", messages, history.user)
        await until_indexed(server)
        print("| Set | Mode | Questions | Recall@10 | Precision@10 | Any in 10 | First is right |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for name, histories in sets.items():
            for mode in options.modes:
                outcomes = []
                for history in histories:
                    for question, evidence in history.questions:
                        hits = await top_ten(server, question, mode, history.user)
                        outcomes.append(([hit["externalId"] for hit in hits], evidence))
                    if options.each:
                        print(row(history.user, mode, outcomes[-len(history.questions) :]))
                print(row(name, mode, outcomes), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, help="a JSON list of LoCoMo conversations")
    parser.add_argument("--qmsum", type=Path, help="QMSum meetings, as JSON Lines")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--each", action="store_true", help="add a row for each conversation")
    parser.add_argument("--folder", type=Path, help="keep the database here, for the next run")
    arguments = parser.parse_args()
    if not (arguments.locomo or arguments.qmsum):
        parser.error("give --locomo, --qmsum or both")
    uvloop.run(main(arguments))

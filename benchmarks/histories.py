"""Reads conversations with questions about them, from LoCoMo and QMSum.

The questions and their evidence are the work of each set's authors: LoCoMo by Maharana et al.
(2024), QMSum by Zhong et al. (2021).
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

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

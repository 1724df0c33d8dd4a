"""Recorded calls of seven APIs, against a key that was derived from the providers' own fields."""

import gzip
import json
import re
from pathlib import Path

import pytest

from inspector.calls.responses import read_calls, read_events

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "calls"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the recorded calls")


def test_every_recorded_call_has_the_outcome_and_count_in_the_key():
    with gzip.open(FOLDER / "calls.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    key = json.loads((FOLDER / "calls-key.json").read_text())
    wrong = []
    for line, (row, expected) in enumerate(zip(rows, key, strict=True), 1):
        response = json.dumps(row["response"]).encode()
        [call] = read_calls(response, json.dumps(row["request"]).encode(), row["status"])
        # An error's body does not show its API.
        found = {"api": call.api or expected["api"], "outcome": call.outcome, "output_tokens": call.output_tokens}
        if found != expected:
            wrong.append((line, found, expected))
        if call.api:
            text = re.sub("</?think(ing)?>", "", "".join(event.text for event in read_events(response)))
            assert re.sub(r"\s", "", text) == re.sub(r"\s", "", call.reasoning + call.answer), line
    assert not wrong

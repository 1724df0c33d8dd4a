"""Captures the example log from a real llama-server: `python -m tests.calls.capture_example_log`.

It plays a small shop's application. Responses are stored as they came, and the timestamps are the real ones.
"""

import gzip
import json
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tests.engines.llama_server import serving_gguf, write_gguf
from tests.helpers import ROOT

SMALL, LARGE = "SmolLM2-135M-Instruct", "SmolLM2-360M-Instruct"
TARGET = ROOT / "inspector" / "tutorial" / "example_log.jsonl.gz"
GOODS = ["kettle", "tent", "desk lamp", "backpack", "frying pan", "bicycle bell", "umbrella", "wool scarf"]
GOODS += ["toaster", "notebook", "teapot", "alarm clock"]
PLACES = ["France", "Japan", "Peru", "Kenya", "Canada", "Norway", "Egypt", "Italy", "Spain", "India", "Chile", "Greece"]
FEW_SHOT = "User: Do you sell socks?\nAssistant: Yes, we do.\nUser: Do you sell a {}?\nAssistant:"
PRODUCT = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "colour": {"type": "string"}, "description": {"type": "string"}},
    "required": ["name", "colour", "description"],
}


def chat(prompt, max_tokens, **settings):
    return {"messages": [{"role": "user", "content": prompt}], "max_tokens": max_tokens, "temperature": 0, **settings}


def planned_calls():
    """Each is a feature, a request, and the number of events after which the client hangs up."""
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    as_json = {"response_format": {"type": "json_schema", "json_schema": {"name": "product", "schema": PRODUCT}}}
    for place in PLACES:
        yield "questions", chat(f"What is the capital of {place}?", 64), None
        yield "questions", chat(f"On which continent is {place}? Answer briefly.", 64, **streamed), None
        yield "questions", chat(f"What is the currency of {place}?", 64), None
        yield "questions", chat(f"What language is spoken in {place}? Answer in one sentence.", 64), None
    for number, good in enumerate(GOODS):
        yield "support", chat(f"In one sentence, thank a customer for buying a {good}.", 96, **streamed), None
        yield "support", chat(f"In one sentence, what is a {good} for?", 96), None
        yield "support", chat(f"Write a short slogan for a {good}.", 96), None
        yield "support", chat(f"Name one material that a {good} is made of.", 96), None
        yield "descriptions", chat(f"Describe a {good} in two sentences.", 32), None
        yield "descriptions", chat(f"Describe a {good} briefly.", 32 if number % 2 else 128), None
        yield "catalogue", chat(f"Describe a {good} as JSON.", 24 if number % 3 == 0 else 96, **as_json), None
    for good in GOODS[:4]:
        few_shot = {"prompt": FEW_SHOT.format(good), "max_tokens": 48, "temperature": 0}
        yield "few-shot", few_shot, None
        yield "few-shot", {**few_shot, "stop": ["\nUser:"]}, None
    for opening in ("Tags: sale, new, sale, new,", "Buy now! Buy now!", "The kettle is a kettle that is a kettle that"):
        yield "tags", {"prompt": opening, "max_tokens": 96, "temperature": 0}, None
    yield "tags", chat("List as many tags as you can for a red kettle, separated by commas.", 128), None
    yield "questions", chat("Say hello.", 64, logprobs=True, top_logprobs=3), None
    yield "support", chat("Summarise this order history: " + "kettle, tent, " * 900, 96), None
    yield "support", chat("Explain how to pitch a tent.", 96, **streamed), 12
    yield "support", chat("Explain how to descale a kettle.", 96, **streamed), 20


def logged_call(url, feature, request, hang_up_after):
    path = "/v1/completions" if "prompt" in request else "/v1/chat/completions"
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    sent = Request(url + path, json.dumps(request).encode(), {"Content-Type": "application/json"})
    try:
        reply = urlopen(sent, timeout=600)
    except HTTPError as error:
        reply = error
    with reply:
        if request.get("stream"):  # an event is a line and an empty line
            response = b"".join(islice(reply, hang_up_after and 2 * hang_up_after)).decode()
        else:
            response = json.load(reply)
    return {
        "timestamp": timestamp,
        "feature": feature,
        "request": request,
        "status": reply.status,
        "response": response,
    }


def main():
    plan = list(planned_calls())
    random.Random(0).shuffle(plan)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers, ThreadPoolExecutor(8) as clients:
        urls = {}
        for name in (SMALL, LARGE):
            model = write_gguf(f"HuggingFaceTB/{name}", Path(folder, f"{name}.gguf"))
            options = ["--alias", name, "-t", "1", "--parallel", "4"]
            urls[name] = servers.enter_context(serving_gguf(model, *options))
        calls = []
        for number, (feature, request, hang_up_after) in enumerate(plan):
            name = LARGE if number % 5 == 0 else SMALL
            calls.append(clients.submit(logged_call, urls[name], feature, {"model": name, **request}, hang_up_after))
        rows = sorted((call.result() for call in calls), key=lambda row: row["timestamp"])
    TARGET.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode(), mtime=0))


if __name__ == "__main__":
    main()

import threading
import time
from dataclasses import replace

import pytest

from inspector import InspectorError, Model
from inspector.hosting.queue import Queue
from inspector.hosting.sharing import Terms
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import Caps


@pytest.mark.parametrize(
    ("choice", "allowed"),
    [
        (ModelChoice("a/b"), True),
        (ModelChoice("a/b", tokenizer="c/d"), True),
        (ModelChoice.parse("any@http://one:1"), True),
        (ModelChoice.parse("small@http://two:2/v1"), True),
        (ModelChoice.parse("large@http://two:2"), False),
        (ModelChoice.parse("a/b@http://three:3"), False),
        (ModelChoice("a/b/../c"), False),
        (ModelChoice(""), False),
        (ModelChoice("a/b", tokenizer="/tmp"), False),
        (ModelChoice("a/b", revision="other"), False),
        (ModelChoice("a/b", dtype="float16"), False),
    ],
)
def test_only_what_the_host_listed(choice, allowed):
    terms = Terms.of(["a/b", "c/d", "http://one:1", "small@http://two:2"])
    if allowed:
        terms.check(choice)
    else:
        with pytest.raises(InspectorError, match="host"):
            terms.check(choice)


def test_caps_hold_on_every_way_to_generate(tiny):
    model, long = Model(tiny.backend, Caps(tokens=6, samples=3, prompt_tokens=8)), tiny.trace("ab", max_tokens=20)
    short = model.trace("ab", max_tokens=4)
    assert len(model.run_on(short, 50).steps) == 6
    for wish in (
        lambda: model.trace("ab", max_tokens=7),
        lambda: model.trace("é " * 9, max_tokens=1),
        lambda: model.extend(short, max_tokens=7),
        lambda: model.extend(replace(short, prompt=tiny.start("é " * 9).start.prompt), max_tokens=5),
        lambda: model.branch(long, 1, 5),
        lambda: model.score("ab", "é " * 9),
        lambda: model.forecast("ab", samples=4, max_tokens=2),
        lambda: model.forecast(["a", "b", "c", "d"], samples=1, max_tokens=2),
    ):
        with pytest.raises(InspectorError, match="allows at most"):
            wish()


def test_the_queue_serves_in_order_and_tells_each_their_place():
    queue, served, heard = Queue(places=1), [], {}

    def visit(name):
        def progress(activity, _):
            heard[name] = activity
            if name == "leaves" and "second" in heard:
                raise TimeoutError

        try:
            with queue.turn(progress):
                served.append(name)
        except TimeoutError:
            served.append("left")

    visitors = [threading.Thread(target=visit, args=(name,)) for name in ("first", "leaves", "second")]
    with queue.turn(print):
        for number, visitor in enumerate(visitors, 1):
            visitor.start()
            while len(heard) < number:
                time.sleep(0.01)
        while heard["second"] != "You are number 2 in the queue":
            time.sleep(0.01)
        visitors[1].join()
    for visitor in visitors:
        visitor.join()
    assert (served, heard["first"]) == (["left", "first", "second"], "You are number 1 in the queue")

"""The registry, what each back end declares, and what it reads from a recording."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.backends.registry import load_backend, runs_in_process
from inspector.common.progress import silent
from inspector.trace.capabilities import Capabilities
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from tests.backends.test_servers import pose_as
from tests.helpers import ROOT, ids_of


def test_the_registry_imports_no_heavy_library():
    code = "import sys, inspector.backends.registry; print({'torch', 'transformers', 'openai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_only_a_model_without_a_server_runs_in_process(fake):
    assert [runs_in_process(ModelChoice("m", server=server)) for server in (None, fake.url)] == [True, False]


@pytest.mark.parametrize("option", ["revision", "dtype", "device", "tokenizer"])
def test_a_server_refuses_what_it_chooses_itself(fake, option):
    with pytest.raises(InspectorError, match="chooses its own revision"):
        load_backend(ModelChoice("m", server=fake.url, **{option: "x"}), silent)


@pytest.mark.parametrize(
    ("owner", "raw_scores", "more_sampling"),
    [
        (None, True, ()),
        ("vllm", True, ("top_k", "min_p", "repetition_penalty", "min_tokens")),
        ("sglang", False, ("top_k", "min_p", "repetition_penalty", "min_tokens")),
    ],
)
def test_a_server_declares_what_it_can_do(fake, owner, raw_scores, more_sampling):
    if owner:
        pose_as(fake, owner)
    backend = load_backend(ModelChoice.parse("m", fake.url), silent)
    sampling = {"temperature", "top_p", "frequency_penalty", "presence_penalty", *more_sampling, "seed"}
    assert set(backend.info.capabilities.sampling) == sampling
    assert replace(backend.info.capabilities, sampling=()) == Capabilities(
        exact_ranks=False,
        raw_scores=raw_scores,
        continues=bool(owner),
        scores_answers=bool(owner),
        gives_own_verdict=True,
        takes_extra_body=True,
        sampling=(),
    )


def test_a_server_without_token_ids_scores_no_answer(fake):
    backend = load_backend(ModelChoice.parse("m", fake.url), silent)
    recording = inspector.Model(backend).start("Hi")
    for score in (lambda: backend.encode_answer(recording.start.prompt, "Yes"), lambda: backend.score(recording, [1])):
        with pytest.raises(InspectorError, match="cannot score"):
            score()


def test_a_local_model_gives_no_verdict_of_its_own(tiny):
    assert not tiny.info.capabilities.gives_own_verdict
    with pytest.raises(InspectorError, match="no stopping loop of its own"):
        tiny.backend.own_verdict(tiny.trace("ab", max_tokens=1))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (torch.OutOfMemoryError("no room"), "ran out of memory"),
        (MemoryError(), "ran out of memory"),
        (RuntimeError("an illegal memory access"), "failed while generating: an illegal memory access"),
    ],
)
def test_a_failure_is_told_apart_by_its_type(tiny, error, cause):
    def fail(*_):
        raise error

    with tiny.backend.network.register_forward_pre_hook(fail), pytest.raises(InspectorError, match=cause):
        tiny.trace("ab")


class Edited(Recording):
    """Forces a token and bans EOS at given steps, wherever they are."""

    force = property(lambda self: self.forced.get(len(self.steps)), lambda self, value: None)
    ban_eos = property(lambda self: len(self.steps) in self.banned, lambda self, value: None)

    def __init__(self, start, forced=None, banned=()):
        self.forced, self.banned = forced or {}, banned
        super().__init__(start)


def test_each_row_of_a_batch_is_edited_at_its_own_steps(tiny):
    stop = ids_of(tiny.trace("ab", max_tokens=6, stop_tokens=[]))[5]
    options = {"max_tokens": 12, "stop_tokens": [stop]}
    plain, start = tiny.trace("ab", **options), tiny.start("ab", **options).start
    last = len(plain.steps) - 1
    rows = [Edited(start), Edited(start, banned=[last]), Edited(start, forced={2: 260})]
    list(tiny.backend.generate(rows))
    expected = [plain, tiny.branch(plain, last, forbid_eos=True), tiny.branch(plain, 2, 260)]
    assert [row.ids for row in rows] == list(map(ids_of, expected))
    assert [n for n, step in enumerate(rows[1].steps) if step.eos_banned] == [last]


def test_an_edit_inside_a_speculative_draft_is_applied(load):
    model, prompt = load("distilbert/distilgpt2"), " one two three four" * 6
    row = Edited(model.start(prompt, max_tokens=16).start, forced={6: 260})
    list(model.backend.generate([row]))
    assert row.ids == ids_of(model.branch(model.trace(prompt, max_tokens=16), 6, 260))

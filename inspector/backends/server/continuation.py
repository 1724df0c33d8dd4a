"""Going on from recorded steps on a server that takes token ids: they are sent as part of the prompt."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspector.backends.server.carried_parts import is_inside_unmarked_call
from inspector.backends.server.dialects.dialect import looks_special
from inspector.backends.server.dialects.id_dialect import IdDialect
from inspector.backends.server.logprob_steps import scored_step
from inspector.backends.server.server_vocabulary import ServerVocabulary
from inspector.common.errors import InspectorError
from inspector.trace.recording import Recording
from inspector.trace.settings import LARGEST_SEED, MOST_TOKENS
from inspector.trace.steps import Step
from inspector.trace.tokens import Token, ends_inside_character
from inspector.trace.trace import Prompt, Trace


class CannotGoOnError(InspectorError):
    """The server works, but cannot be given these steps."""


class Continuation:
    def __init__(self, row: Recording, dialect: IdDialect, vocabulary: ServerVocabulary) -> None:
        self._row, self._dialect, self._vocabulary = row, dialect, vocabulary
        self._prompt_ids = dialect.prompt_ids(row.start)

    @property
    def is_inside_character(self) -> bool:
        return ends_inside_character(_bytes_of(self._row.steps[-3:]))

    def rewind_to_whole_character(self) -> None:
        """Older llama.cpp fails on an output that starts in mid-character. A greedy run takes the same steps again."""
        row = self._row
        if not row.start.sampling.greedy or row.at_edit or self._dialect.stateful_setting(row.start):
            return
        self.recover_ids()
        steps = row.steps
        while ends_inside_character(_bytes_of(steps[-3:])) and not (steps[-1].forced or steps[-1].eos_banned):
            steps = steps[:-1]
        # Steps up to an ending are kept, in case the further request fails.
        if not row.ending.finish_reason or len(steps) >= row.ending.tokens:
            row.rewrite(steps)

    def next_request(self, most: int) -> Trace:
        """A run of up to `most` tokens, whose prompt ends with the steps so far."""
        start, done = self._row.start, len(self._row.steps)
        if setting := self._dialect.stateful_setting(start):
            raise CannotGoOnError(f"The server cannot go on from a recorded step: {setting} would start afresh.")
        if is_inside_unmarked_call(self._row.steps):
            raise CannotGoOnError("The server cannot go on inside a tool call that only its own parser can read.")
        context, most = self._context(), min(most, MOST_TOKENS)
        if start.model.context_size:
            most = min(most, start.model.context_size - len(context))
        if most <= 0:
            raise CannotGoOnError("The server's context is full.")
        seed = start.sampling.seed
        if seed is not None and done:  # the same seed would repeat the draws of step 0 onwards
            seed = random.Random(f"{seed}/step {done}").randint(0, LARGEST_SEED)
        min_tokens = min(max(0, start.sampling.min_tokens - done), most)
        return replace(
            start,
            prompt=Prompt(tokens=tuple(Token(token_id=token_id, bytes=b"") for token_id in context)),
            steps=(),
            sampling=replace(start.sampling, seed=seed, min_tokens=min_tokens),
            brakes=replace(start.brakes, stop=(), max_tokens=most),
        )

    def make_edit(self, request: Trace) -> None:
        """Add the step that must take a given token, or any but a stop token."""
        row = self._row
        if row.force is not None:
            self.add_given([row.force])
            return
        if any(token_id < 0 for token_id in row.start.masked):
            raise CannotGoOnError("The server does not say which token is its EOS, so that cannot be forbidden.")
        drawn = self._dialect.generated_ids(request, banned=row.start.masked)
        if len(drawn) != 1 or drawn[0] in row.start.masked:
            raise CannotGoOnError("The server ignored logit_bias, so EOS cannot be forbidden.")
        # Scored by a request of its own, because SGLang's scores would include the ban.
        [step] = self._given_steps(self._context(), drawn)
        row.add(replace(step, eos_banned=True))

    def add_given(self, ids: list[int]) -> None:
        if min(ids) < 0:
            raise CannotGoOnError("The server does not give that token's id, so it cannot be sent back.")
        for step in self._given_steps(self._context(), ids):
            self._row.add(replace(step, forced=True))

    def recover_ids(self, first: int = 0, request: Trace | None = None) -> None:
        """Fill in the ids that are unknown among the steps from `first` on, which `request` generated."""
        steps = self._row.steps
        unknown = [index for index in range(first, len(steps)) if steps[index].token_id < 0]
        if not unknown:
            return
        # The step after a skipped one may hold some of its bytes.
        end = min(unknown[-1] + 2, len(steps))
        ids = self._dialect.recovered_ids(request or self._row.start, steps[first:end])
        known = [step.token_id for step in steps[:first]] + (ids or [])
        pairs = zip(steps, known, strict=False)
        if len(known) == end and all(step.token_id < 0 or step.token_id == token_id for step, token_id in pairs):
            mended = [self._mended(steps, known, index) for index in range(end)]
            before, after = _bytes_of(steps[:end]), _bytes_of(mended)
            if after.startswith(before) or before.startswith(after):  # the last character may be cut
                self._row.rewrite([*mended, *steps[end:]])
                return
        raise CannotGoOnError(
            f"The server did not give the token id of step {unknown[0]}, and it could not be recovered, "
            "so the run cannot go on past it."
        )

    def _mended(self, steps: Sequence[Step], ids: list[int], index: int) -> Step:
        if not any(step.inferred for step in steps[max(0, index - 1) : index + 1]):
            old = steps[index]
            top = tuple(replace(it, token_id=ids[index]) if it.token_id == old.token_id else it for it in old.top)
            return replace(old, token_id=ids[index], top=top)
        [step] = self._given_steps(self._prompt_ids + ids[:index], [ids[index]])
        return replace(step, part=steps[index].part, calls=steps[index].calls)

    def _context(self) -> list[int]:
        self.recover_ids()
        return self._prompt_ids + self._row.ids

    def _given_steps(self, context: list[int], ids: list[int]) -> Iterator[Step]:
        start = self._row.start
        stops = {token.token_id for token in start.candidates if token.special}
        for entry in self._dialect.given_entries(context, ids):
            is_special = looks_special(entry.data) or entry.token_id in stops
            yield scored_step(entry, self._dialect.blanks_special_tokens or not is_special, start, self._vocabulary)


def _bytes_of(steps: Sequence[Step]) -> bytes:
    return b"".join(step.bytes for step in steps)

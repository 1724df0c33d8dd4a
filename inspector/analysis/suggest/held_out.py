"""Settings are chosen on half of the prompts, and measured on the half that had no say."""

import random
from collections.abc import Sequence
from dataclasses import replace

from inspector.analysis.engine_settings import TARGETS, settings_for
from inspector.analysis.intervals import mean
from inspector.analysis.suggest.choosing import Chooser, cut_under
from inspector.analysis.suggest.intactness import JudgedOutput
from inspector.analysis.suggest.outputs import Cut, Output, Stop
from inspector.analysis.suggest.suggested_settings import (
    FEWEST_PROMPTS,
    CutExample,
    SuggestedSettings,
    Suggestion,
    SuggestRequest,
)
from inspector.common.progress import Progress
from inspector.common.wording import tail
from inspector.trace.tokens import Token
from inspector.trace.trace import Trace

_OBVIOUS_GUESSES = ("\n", "\n\n", "}")
_EXAMPLE_CHARACTERS = 200


def suggested(
    request: SuggestRequest, outputs: Sequence[Output], model: Trace, in_force: Sequence[str], progress: Progress
) -> SuggestedSettings:
    """`model` is a trace with the model and sampling for which the settings to paste are written."""
    rows = [JudgedOutput(output, request.criterion) for output in outputs]
    never_intact = 0
    for done, row in enumerate(rows):
        progress("Reading the answers", done / len(rows))
        never_intact += row.needed is None
    result = SuggestedSettings(
        request=request,
        prompts=len(set(map(_prompt_key, outputs))),
        answers=len(outputs),
        never_intact=never_intact,
        unfinished=sum(map(_is_unfinished, rows)),
        ran_on=sum(bool(it.text[it.own_end :].strip()) for it in outputs),
        stops_in_force=tuple(in_force),
    )
    choosing, held_out = halves(rows, request.split_seed)
    if result.prompts < FEWEST_PROMPTS or any(all(it.needed is None for it in half) for half in (choosing, held_out)):
        return result
    chooser, most = Chooser(choosing, progress), max(output.limit for output in outputs)
    suggestions = []
    for stops in chooser.choices() or [[]]:
        suggestion = _measured(held_out, stops, chooser.max_tokens(stops, most))
        added = [stop for stop in stops if isinstance(stop, Token)]
        brakes = replace(
            model.brakes,
            stop_tokens=(*model.stop_ids, *(it.token_id for it in added)) if added else model.brakes.stop_tokens,
            stop=tuple(dict.fromkeys([*in_force, *suggestion.stop])),
            max_tokens=suggestion.max_tokens,
        )
        trace = replace(
            model, brakes=brakes, steps=(), displaced=None, candidates=tuple(dict.fromkeys([*model.candidates, *added]))
        )
        suggestions.append(replace(suggestion, settings={target: settings_for(trace, target) for target in TARGETS}))
    guesses = [
        _measured(held_out, [guess], most)
        for guess in _OBVIOUS_GUESSES
        if any(guess in row.output.text for row in held_out) and all(it.stop != (guess,) for it in suggestions)
    ]
    return replace(result, suggestions=tuple(suggestions), guesses=tuple(guesses), disputed=tuple(chooser.disputed))


def halves(rows: Sequence[JudgedOutput], seed: int) -> tuple[list[JudgedOutput], list[JudgedOutput]]:
    """Answers to the same prompt stay together, or the check would repeat the choice."""
    prompts = list(dict.fromkeys(_prompt_key(row.output) for row in rows))
    random.Random(seed).shuffle(prompts)
    held_out = set(prompts[: len(prompts) // 2])
    return (
        [row for row in rows if _prompt_key(row.output) not in held_out],
        [row for row in rows if _prompt_key(row.output) in held_out],
    )


def _prompt_key(output: Output) -> str:
    return output.prompt or output.place


def _is_unfinished(row: JudgedOutput) -> bool:
    output = row.output
    reaches_the_end = row.needed is None or not output.text[row.needed :].strip()
    return not output.is_stopped and output.own_end == len(output.text) and reaches_the_end


def _measured(rows: Sequence[JudgedOutput], stops: Sequence[Stop], max_tokens: int) -> Suggestion:
    cuts = [cut_under(row.output, stops, max_tokens) for row in rows]
    saved = list(map(JudgedOutput.tokens_saved, rows, cuts))
    sequences = tuple(stop for stop in stops if isinstance(stop, str))
    return Suggestion(
        stop=sequences,
        stop_tokens=tuple(stop.spelling for stop in stops if isinstance(stop, Token)),
        max_tokens=max_tokens,
        answers=len(rows),
        tokens=sum(row.output.tokens for row in rows),
        tokens_saved=sum(saved),
        saved_per_answer=mean(saved),
        damaged=sum(map(JudgedOutput.is_damaged, rows, cuts)),
        intact=sum(map(JudgedOutput.is_intact, rows, cuts)),
        engines_disagree=sum(not row.output.engines_agree(sequences) for row in rows),
        example=_example(rows, cuts),
    )


def _example(rows: Sequence[JudgedOutput], cuts: Sequence[Cut]) -> CutExample | None:
    """A damaged answer if there is one, and in either case one with a middling saving."""
    pairs = list(zip(rows, cuts, strict=True))
    shown = [(row, cut) for row, cut in pairs if row.is_damaged(cut)]
    if not (shown := shown or [(row, cut) for row, cut in pairs if row.tokens_saved(cut)]):
        return None
    row, cut = sorted(shown, key=lambda pair: pair[0].tokens_saved(pair[1]))[len(shown) // 2]
    output = row.output
    removed = output.text[cut.characters :]
    return CutExample(
        place=output.place,
        prompt=tail(output.prompt, _EXAMPLE_CHARACTERS // 3) + ("\n" if output.is_chat and output.prompt else ""),
        kept=tail(output.text[: cut.characters], _EXAMPLE_CHARACTERS),
        removed=removed if len(removed) <= _EXAMPLE_CHARACTERS else removed[:_EXAMPLE_CHARACTERS] + "…",
        is_damaged=row.is_damaged(cut),
    )

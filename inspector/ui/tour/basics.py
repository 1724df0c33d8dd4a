"""Scenes 1 to 7: how generation stops."""

import streamlit as st

from inspector.common.wording import count, percent, quote, unescape
from inspector.render.eos_chart import eos_chart
from inspector.render.ribbon_cells import plain_cells, trace_cells
from inspector.render.safe_html import chips_html, token_chip
from inspector.render.step_scores import panel_data
from inspector.trace.patterns import find_loop
from inspector.trace.stop_rule import Reason
from inspector.tutorial import tour_runs
from inspector.tutorial.example_texts import DOCUMENTS
from inspector.ui.components import ribbon, show_figure, step_panel
from inspector.ui.pickers import kept
from inspector.ui.resources import import_libraries
from inspector.ui.text_elements import note
from inspector.ui.tokenizers.inputs import TABS
from inspector.ui.tour.shared_runs import made
from inspector.ui.tour.stage import FullPage, Scene, braked, caption, generated_tokens, in_inspect, show

QUESTIONS = {run.prompt: run for run in (tour_runs.HELLO, tour_runs.CAPITAL, tour_runs.FRUITS)}
TURN_END, TEXT_END = "<|im_end|>", "<|endoftext|>"
_LONGEST_TEXT = 200


def tokens() -> FullPage:
    text = st.text_input("Type anything", max_chars=_LONGEST_TEXT, **kept("tour_text"))[:_LONGEST_TEXT]
    vocabulary = made[tour_runs.TOKENIZER]
    pieces = vocabulary.tokens(vocabulary.encode(text))
    caption(
        "A model never sees text: a tokenizer cuts it into tokens, and each token has an id.",
        f"Here {count(len(text), 'character')} become {count(len(pieces), 'token')}, from a vocabulary of "
        f"{vocabulary.size:,}.",
        f"One of those, {vocabulary.tokenizer.eos_token} with id {vocabulary.tokenizer.eos_token_id}, is no text at "
        "all: it means “I have finished”.",
    )
    st.html(chips_html("".join(token_chip(token, with_id=True) for token in pieces)))
    return FullPage("tokenizers", "Tokenizers", {"text": text, "names": [vocabulary.name]})


def loop() -> FullPage:
    trace = braked(tour_runs.CAPITAL)
    st.session_state.tour_step = min(st.session_state.tour_step, trace.ending.tokens - 1)
    index = st.slider("Step", 0, trace.ending.tokens - 1, **kept("tour_step"))
    step = trace.steps[index]
    caption(
        f"At each step the model scores all {trace.model.vocab_size:,} tokens, one is added, and the loop repeats.",
        f"At step {index} the best is {step.label}, with {percent(step.probability)}.",
    )
    so_far, scores = st.columns(2)
    with so_far:
        note(f"The answer to “{tour_runs.CAPITAL.prompt}”, so far")
        ribbon(trace_cells(trace)[: index + 1], "ribbon_tour", label="Tokens so far")
    with scores:
        step_panel(panel_data(trace), "tour_scores", step=index)
    return in_inspect(trace)


def eos() -> FullPage:
    prompt = st.segmented_control("Prompt", list(QUESTIONS), required=True, **kept("tour_prompt"))
    trace = braked(QUESTIONS[prompt or tour_runs.HELLO.prompt])
    first, last = trace.steps[0], trace.steps[trace.ending.tokens - 1]
    caption(
        "The stop token, also called EOS, is scored at every step like any other.",
        f"It starts at {first.eos_place} and rises wherever a sentence could end.",
        f"At step {trace.ending.tokens - 1} it has {last.eos_place} and {percent(last.eos_probability)}.",
    )
    generated_tokens(trace)
    show_figure(eos_chart(trace)._replace(height=290), "tour_eos")
    return in_inspect(trace)


def stop_sequence() -> FullPage:
    typed = st.text_input(r"Stop sequence (`\n` is a newline)", max_chars=_LONGEST_TEXT, **kept("tour_stop"))
    trace = braked(tour_runs.QUIZ, stop=(unescape(typed[:_LONGEST_TEXT]),) if typed else ())
    ending = trace.ending
    outcome = "Nothing matches, so this base model carries on past its answer."
    if ending.reason is Reason.STOP_SEQUENCE:
        meant = trace.steps[ending.tokens - 1].eos_place
        outcome = f"It cuts the output to {quote(ending.text)}, at a step where EOS had only {meant}."
    caption("A stop token is the model's decision.", "A stop sequence is ours: text that we watch for.", outcome)
    show(trace)
    return in_inspect(trace)


def limit() -> FullPage:
    trace = braked(tour_runs.LOOP, max_tokens=st.slider("max_tokens", 1, tour_runs.LOOP.tokens, **kept("tour_limit")))
    whole = braked(tour_runs.LOOP)
    best, repeat = min(step.eos_rank or 0 for step in whole.steps), find_loop(whole)
    caption(
        "Nothing obliges a model to stop.",
        f"In {len(whole.steps)} steps EOS never does better than rank {best}"
        + (f", and the text repeats every {repeat.period} tokens." if repeat else "."),
        "max_tokens is the safety net, and finish_reason “length” says that it was needed.",
    )
    show(trace)
    return in_inspect(trace)


def turns() -> FullPage:
    chosen = st.pills("Stop tokens", [TURN_END, TEXT_END], selection_mode="multi", **kept("tour_stop_tokens"))
    ids = tuple(made[tour_runs.CAPITAL].find_token(spelling) for spelling in chosen)
    chat, document = (braked(run, stop_tokens=ids) for run in (tour_runs.CAPITAL, tour_runs.FAREWELL))
    stopped = sum(trace.ending.reason is Reason.STOP_TOKEN for trace in (chat, document))
    caption(
        f"A chat is one long text, in which the template closes each turn with {TURN_END}.",
        f"The same vocabulary ends a document with {TEXT_END}, so a model may need both as stop tokens.",
        f"With your choice, {stopped} of these 2 outputs stop{'s' if stopped == 1 else ''}.",
    )
    ribbon(plain_cells(chat.prompt.tokens), "tour_chat", label="The chat as the model saw it")
    show(chat)
    show(document, "document")
    return in_inspect(chat)


def boundaries() -> FullPage:
    import_libraries()
    from inspector.tutorial import teaching_tokenizers
    from inspector.tutorial.teaching_tokenizers import END_OF_TEXT, UNKNOWN

    text = st.text_input("Type a sentence", max_chars=_LONGEST_TEXT, **kept("tour_words"))[:_LONGEST_TEXT]
    documents = teaching_tokenizers.split_documents(DOCUMENTS)
    words = teaching_tokenizers.word_level(documents)
    pieces, stream = words.tokens(words.encode(text)), teaching_tokenizers.training_stream(words, documents)
    unknown = words.id_of(UNKNOWN)
    caption(
        f"This tokenizer knows only the {words.size - 2} words of {len(documents)} tiny documents, so your sentence "
        f"loses {count(sum(token.token_id == unknown for token in pieces), 'word')} to {UNKNOWN}.",
        f"For training the documents are joined, with {sum(token.special for token in stream)} {END_OF_TEXT} "
        "between them.",
        "Predicting that token is how a model learns to stop.",
    )
    for label, shown in (("Your sentence", pieces), ("The training stream", stream)):
        note(label)
        st.html(
            chips_html("".join(token_chip(it, "si-unknown" if it.token_id == unknown else "", True) for it in shown))
        )
    return FullPage("tokenizers", "Tokenizers", {"tab": TABS[-1], "trial": text, "names": [words.name], "text": text})


SCENES = (
    Scene("Text becomes tokens", (tour_runs.TOKENIZER,), tokens),
    Scene("One token at a time", (tour_runs.CAPITAL,), loop),
    Scene("EOS is scored at every step", tuple(QUESTIONS.values()), eos),
    Scene("A stop sequence is ours", (tour_runs.QUIZ,), stop_sequence),
    Scene("A model that never stops", (tour_runs.LOOP,), limit),
    Scene("Chat turns, and more than one stop token", (tour_runs.CAPITAL, tour_runs.FAREWELL), turns),
    Scene("Unknown words and document boundaries", (), boundaries),
)

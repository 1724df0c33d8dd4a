"""The dashboard's first screen: Inspect before a run, with a way in for each kind of visitor."""

import streamlit as st

from inspector.trace.stop_rule import Reason
from inspector.ui.inspect import actions, form
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.pickers import known_models
from inspector.ui.text_elements import headline, note


def welcome(workspace: Workspace) -> None:
    if workspace.from_log is not None:
        st.subheader("Try the logged call on your own model", anchor=False)
        st.write("Choose a model or a server, then press **Run**. Earlier turns and tools are under Conversation.")
        note(f"The controls were filled from the call, and stay out of the address bar. {workspace.from_log}")
        return
    st.subheader("Why did the output end there?", anchor=False)
    st.write("Three things end a model's output. We call them **brakes**: change one, and the ending moves with it.")
    with st.container(horizontal=True, key="brakes_explained"):
        headline(Reason.STOP_TOKEN, "A stop token", "The model's own signal that it has finished, also called EOS.")
        headline(Reason.STOP_SEQUENCE, "A stop sequence", "Your text. When it appears, the output is cut there.")
        headline(Reason.MAX_TOKENS, "A limit", "max_tokens or the context window, even in mid-sentence.")
    with st.container(key="routes"):
        logs, model = st.columns(2, border=True)
        release, learn = st.columns(2, border=True)
    with logs:
        _problem("I have a response or a log", "Learn why a call ended, from the provider's JSON. No model runs.")
        _way("logs", "Paste one response", view="one")
        _way("logs", "Upload a log of many calls", view="many")
    with model:
        _problem("My model rambles or is cut off", "Name it at the left, type a prompt and press **Run**. Or try:")
        with st.container(horizontal=True, gap="xsmall"):
            for name, example in form.EXAMPLES.items():
                if example["model"] in known_models():
                    st.button(name, on_click=actions.run_example, args=(workspace, name))
        _way("forecast", "Find the max_tokens that fits")
    with release:
        _problem("I am about to fine-tune or release", "Catch a model that will not stop before your users do.")
        _way("training", "See whether my data teaches it to stop")
        _way("check", "Test its config, tokenizer and template")
        _way("compare", "Hold it against a baseline", mode="A prompt set", baseline="1", count="2")
    with learn:
        _problem("Teach me", "Short scenes on real models, from tokens to the classic mistakes.")
        _way("tour", "Take the tour")
        _way("tokenizers", "See how far one limit reaches")


def _problem(title: str, answer: str) -> None:
    st.markdown(f"**{title}**  \n{answer}")


def _way(page: str, label: str, **settings: str) -> None:
    st.page_link(f"pages/{page}.py", label=label, icon=":material/arrow_forward:", query_params=settings)

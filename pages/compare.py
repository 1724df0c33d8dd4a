import streamlit as st

from inspector.common.network import network
from inspector.ui import links, shell
from inspector.ui.batch_jobs import has_own_prompts, prompt_set_input
from inspector.ui.compare import inputs, prompt_set, single
from inspector.ui.jobs import follow
from inspector.ui.pickers import kept
from inspector.ui.text_elements import reporting

shell.enter(__file__)
link = inputs.link()
is_linked_run = links.RUN in (link.follow() or ())

with reporting():
    mode = st.segmented_control(
        "Compare on", inputs.MODES, required=True, label_visibility="collapsed", **kept("cmp_mode")
    )
    with st.sidebar:
        inputs.model_inputs()
        brakes = inputs.brakes()
        if mode == inputs.ONE_PROMPT:
            single.saved_traces()

    if mode == inputs.PROMPT_SET:
        prompts, answer = prompt_set_input("cmp_set"), None
        pressed = st.button("Run", type="primary", icon=":material/play_arrow:", disabled=not prompts)
    else:
        prompts, answer, pressed = inputs.one_prompt(with_answer=mode == inputs.ANSWER)
    if prompts and (pressed or is_linked_run):
        with network(allowed=pressed), reporting():
            inputs.start(mode, prompts, answer, brakes.max_tokens)

    run = st.session_state.get(f"cmp_run_{mode}")
    with st.container():
        if run is None:
            st.write(inputs.HINTS[mode])
        elif not follow(run.job):
            run.show_problems()

    surveys = run.surveys if run else []
    if mode == inputs.ONE_PROMPT:
        single.generated(surveys, brakes)
    elif mode == inputs.ANSWER:
        single.scored(surveys)
    else:
        prompt_set.results(surveys, brakes)

    link.publish(has_result=bool(run) and not (mode == inputs.PROMPT_SET and has_own_prompts("cmp_set")))

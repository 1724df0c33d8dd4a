import json

PROMPT = "Ab cd. <b>Ef</b> ab."


def test_a_measurement_is_shown_only_with_its_own_trace(visit, tiny_folder):
    visitor = visit(model=tiny_folder, prompt=PROMPT, max_tokens=4).press("Run").press("Why here?")
    [kept] = visitor.state.measurements.kept
    view = json.loads(kept.data)
    assert "".join(text for text, _ in view["messages"][0]["pieces"]) == PROMPT
    assert len(view["steps"]) == len(visitor.trace.steps)
    assert "Why here?" not in visitor.buttons

    part = kept.attribution.parts[0]
    visitor.state.workspace.branch_with_prompt("Without it", kept.attribution.prompt_without(part))
    assert "belongs to another trace" in visitor.settle().text
    assert visitor.trace.prompt.raw == "<b>Ef</b> ab."
    assert "Why here?" not in visitor.press("Show").buttons

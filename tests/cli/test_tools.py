import json

import pytest

from inspector import InspectorError
from inspector.ui.inspect import form

TOOLS = [{"type": "function", "function": {"name": "save"}}]


@pytest.mark.parametrize(("template", "dropped"), [("a{{ tools }}", False), ("a", True)])
def test_the_trace_says_whether_the_template_dropped_the_tools(run, tiny_folder, tmp_path, template, dropped):
    (file := tmp_path / "tools.json").write_text(json.dumps(TOOLS))
    options = ["--chat", "--template-args", json.dumps({"chat_template": template}), "--max-tokens", 1, "--json"]
    document = json.loads(run("trace", tiny_folder, "Hi", "--tools", file, *options).out)
    assert ("tools_dropped" in [it["code"] for it in document["findings"]]) == dropped
    prompt = document["prompt"]
    assert (prompt["template_args"]["tools"], prompt["tools_dropped"]) == (TOOLS, dropped)
    assert not json.loads(run("trace", tiny_folder, "Hi", *options).out)["prompt"]["tools_dropped"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [("{}", "{}", "list of tools"), ("[", "{}", "JSON"), ("[]", '{"tools": []}', "both"), ("[]", "[]", "JSON object")],
)
def test_bad_tools_are_refused_alike_by_the_command_and_the_page(run, tiny_folder, tmp_path, content, options, cause):
    (file := tmp_path / "tools.json").write_text(content)
    result = run("trace", tiny_folder, "Hi", "--tools", file, "--template-args", options)
    assert (result.status, cause in result.err) == (2, True)
    with pytest.raises(InspectorError, match=cause):
        form.request_of(form.link().defaults() | {"tools": content, "template_args": options})


def test_tools_that_a_link_put_in_the_template_options_move_to_their_box():
    request = form.request_of(form.link().defaults() | {"template_args": json.dumps({"tools": TOOLS})})
    fields = form.link().defaults() | form.fields_of(request)
    assert (json.loads(fields["tools"]), fields["template_args"], form.request_of(fields)) == (TOOLS, "", request)


def test_python_takes_tools_beside_the_template_options(tiny):
    options = {"chat": True, "max_tokens": 1, "template_args": {"chat_template": "a{{ tools }}"}}
    trace = tiny.trace("Hi", tools=TOOLS, **options)
    assert "save" in trace.prompt.text
    assert tiny.trace("Hi", **options).request.changed(tools=TOOLS) == trace.request
    with pytest.raises(InspectorError, match="list of tools"):
        tiny.trace("Hi", tools="save", **options)


def test_a_function_is_a_tool_by_either_option(tiny):
    def save():
        """Save it."""

    options, template = {"chat": True, "max_tokens": 1}, {"chat_template": "{{ tools[0].function.name }}"}
    expected = tiny.trace("Hi", template_args=template | {"tools": [save]}, **options).request
    assert tiny.trace("Hi", template_args=template, tools=(save,), **options).request == expected

import gguf
import pytest

import inspector
from inspector import InspectorError
from inspector.tokenizing.go_template import marker_after_reply
from inspector.tokenizing.modelfile import read_modelfile
from tests.engines.llama_server import finish

TEMPLATE = 'TEMPLATE """<|user|>{{ .Prompt }}<|bot|>\n{{ .Response }}%s"""\n'
HEALTHY = TEMPLATE % "<|im_end|>"


@pytest.fixture
def check(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_token_list(["a", "<|user|>", "</s>", "<|im_end|>", "<|done|>"])
    writer.add_token_types([gguf.TokenType.NORMAL] + [gguf.TokenType.CONTROL] * 4)
    writer.add_eos_token_id(2)
    finish(writer)

    def check(text, source="./model.gguf"):
        (tmp_path / "Modelfile").write_text(f"FROM {source}\n{text}", "utf-8")
        return inspector.check(tmp_path / "Modelfile")

    return check


@pytest.mark.parametrize(
    ("text", "codes", "stops"),
    [
        (HEALTHY, [], True),
        (HEALTHY + 'PARAMETER stop "User:"\nPARAMETER stop [INST]\nPARAMETER num_predict -1', [], True),
        (TEMPLATE % "<|done|>", ["turn_end_not_stop"], False),
        (TEMPLATE % "<|done|>" + "parameter stop <|done|>", [], True),
        (TEMPLATE % "<|done|>" + "PARAMETER stop '<|done|>'", ["turn_end_not_stop", "stop_miswritten"], False),
        (TEMPLATE % "<|eot_id|>", ["stop_spelling_splits", "not_checked"], None),
        (TEMPLATE % "", ["not_checked"], None),
        ("", ["template_missing", "not_checked"], None),
        ("TEMPLATE {{ .Prompt }}", ["template_missing"], None),
        ("TEMPLATE {{ .Prompt }}\nRENDERER qwen3-coder", ["not_checked"], None),
        ('TEMPLATE "{% for m in messages %}{{ m.content }}{% endfor %}"', ["template_fails", "not_checked"], None),
        (HEALTHY + 'PARAMETER stop "\n\n"', ["stop_cuts_answers"], True),
        (HEALTHY + 'PARAMETER stop "\\n\\n"', ["stop_miswritten"], True),
        (HEALTHY + 'PARAMETER stop "\\nUser:"', ["stop_miswritten"], True),
        (HEALTHY + 'PARAMETER stop "<|IM_END|>"', ["stop_miswritten"], True),
        (HEALTHY + 'PARAMETER stop ["a", "b"]', ["stop_miswritten"], True),
        (HEALTHY + "PARAMETER stop </think>", ["stop_inside_turn"], False),
        (HEALTHY + "PARAMETER num_predict 32", ["risky_default"], True),
    ],
)
def test_faults(check, text, codes, stops):
    result = check(text)
    assert ([finding.code for finding in result.findings], result.engines) == (codes, {"ollama": stops})


def test_a_model_that_is_not_here_is_unchecked(check):
    result = check(HEALTHY, "llama3.2")
    assert result.engines == {"ollama": None}
    assert result.summary.startswith("No errors in what could be checked.")


@pytest.mark.parametrize("text", ['TEMPLATE """open', "STOP x", "PARAMETER STOP x", "PARAMETER num_predict many", "x"])
def test_a_broken_line_is_named(check, text):
    with pytest.raises(InspectorError, match="line 2"):
        check(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "Modelfile.txt"
    path.write_text('# x\nFrom a b\n\tparameter stop "終 " \nMESSAGE user """\nFROM c\n"""', encoding, newline="\r\n")
    assert (read_modelfile(path).source, read_modelfile(path).stop) == ("a b", ["終 "])


@pytest.mark.parametrize(
    ("template", "end"),
    [
        ("{{ range .Messages }}<a>{{ .Role }}{{ .Content }}<b>{{ end }}", "<b>"),
        (
            '{{ if eq .Role "user" }}{{ .Content }}<u>{{ else if eq .Role "assistant" }}{{ .Content }}<b>{{ end }}',
            "<b>",
        ),
        ('{{ if eq .Role "assistant" }}{{ .Content }}{{ if .ToolCalls }}<call>{{ end }}<b>{{ end }}', None),
    ],
)
def test_the_marker_after_a_reply(template, end):
    assert marker_after_reply(template) == end

import json
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import InspectorError, explain
from inspector.api.result_files import result_json
from inspector.calls import pasted
from inspector.calls.curl import read_curl, split_command
from inspector.calls.key_removal import without_keys
from inspector.calls.pasted import read_pasted

BODY = {"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": 'It\'s "é" for $5\n^'}]}
CUT = {"choices": [{"message": {"content": "One two"}, "finish_reason": "length"}], "usage": {"completion_tokens": 5}}
SENT, GOT = json.dumps(BODY, ensure_ascii=False), json.dumps(CUT)
QUOTED = shlex.quote(SENT)
URL = "http://localhost:8080/v1/chat/completions"
KEY = "Zq81xVt0secret77Lm"
METER = (
    "  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
    "                                 Dload  Upload   Total   Spent    Left  Speed\n"
    "\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
    "\r100   723  100   612  100   111   1530    277  0:00:01  0:00:01 --:--:--  1807"
)


def escaped(text, characters, mark="\\"):
    return "".join(mark + it if it in characters else it for it in text)


DOUBLE, ANSI = escaped(SENT, '\\"$'), escaped(SENT, "\\'").replace("é", r"\xc3\xa9")
CARETS = escaped(escaped(SENT, '\\"'), '\\"{}^$', "^")
PASTES = {
    "continued lines": f"curl {URL} \\\n  -H 'Content-Type: application/json' \\\n  -d {QUOTED}\n{GOT}",
    "windows line ends": f"curl {URL} \\\r\n  -d {QUOTED}\r\n{GOT}\r\n",
    "prompts": f"me@box:~/a$ curl -s {URL} \\\n> --json {QUOTED}\n{GOT}me@box:~/a$ ",
    "double quotes": f'curl {URL} --data-raw "{DOUBLE}"\n{GOT}',
    "ansi quotes": f"curl {URL} --data-binary $'{ANSI}'\n{GOT}",
    "here-document": f"$ curl {URL} -d @- <<'EOF'\n{SENT}\nEOF\n{GOT}",
    "cmd": f'C:\\work>curl {URL} ^\n  -d ^"{CARETS}^"\n{GOT}',
    "fences": f"I ran\n```bash\ncurl {URL} -d{QUOTED} | jq .\n```\nand got\n```json\n{json.dumps(CUT, indent=2)}\n```",
    "headers": f"curl -i {URL} -d {QUOTED}\nHTTP/1.1 100 Continue\n\nHTTP/2 200\nserver: x\n\n{GOT}",
    "verbose": f"curl -v {URL} -d {QUOTED}\n* Trying\n> POST / HTTP/1.1\n> \n}} [9 bytes data]\n< HTTP/1.1 200 OK\n"
    f"< \n{{ [612 bytes data]\n{GOT}* Connection #0 to host localhost left intact\n",
    "meter": f"curl {URL} -d {QUOTED}\n{METER}\n{GOT}",
    "meter runs into the body": f"curl {URL} -d {QUOTED}\n{METER}{GOT}",
}


@pytest.mark.parametrize("name", PASTES)
def test_a_command_and_its_output_are_told_apart(name):
    assert read_pasted(PASTES[name])[:2] == (CUT, BODY)
    assert explain(PASTES[name]).request == BODY


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("ab '\"\\$`<\n#é|", max_size=8), max_size=5))
def test_words_quoted_by_shlex_come_back(words):
    assert split_command(shlex.join(["curl", *words]))[0] == ["curl", *words]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_words_are_split_as_bash_splits_them():
    words = r"""a\ b "c\"\$\d" 'e\'"'"f $'g\n\x41\101\'\q' "" h\
i"""
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {words}"], capture_output=True, text=True, check=True)
    assert split_command(words)[0] == printed.stdout.split("\0")[:-1]


def test_nothing_in_a_command_is_run_or_opened(tmp_path):
    (body := tmp_path / "body.json").write_text(SENT)
    explained = explain(f'curl {URL} -H "X: $(touch {tmp_path}/ran)" -d @{body}\n{GOT}')
    assert (explained.request, list(tmp_path.iterdir())) == (None, [body])
    assert "in a file" in explained.notes[0]


@pytest.mark.parametrize(
    ("url", "model"),
    [
        ("https://example.test/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse", "gemini-2.5-flash"),
        ("https://example.test/model/us.amazon.nova-micro-v1%3A0/converse", "us.amazon.nova-micro-v1:0"),
        ("https://example.test/openai/deployments/mine/chat/completions?api-version=1", "mine"),
        (URL, None),
    ],
)
def test_the_model_may_be_in_the_url(url, model):
    assert read_curl(f"curl '{url}' -d {QUOTED}").model == model
    assert explain(f"curl '{url}' -d '{{}}'\n{GOT}").calls[0].model == model


@pytest.mark.parametrize(
    "option",
    [
        f"-H 'Authorization: Bearer {KEY}'",
        f'-H "authorization:{KEY}"',
        f"-H 'Authorization: Bearer '{KEY}",
        f'--header "x-api-key: {KEY}"',
        f"-Hapi-key:{KEY}",
        f"-H $'x-goog-api-key: {KEY}'",
        f"-H 'Ocp-Apim-Subscription-Key: {KEY}'",
        f"-H 'Cookie: a=b; session={KEY}'",
        f"-b 'session={KEY}'",
        f"-u me:{KEY}",
        f"--user 'me:{KEY}'",
        f"--oauth2-bearer {KEY}",
        f"'http://localhost/?alt=sse&key={KEY}'",
        f"http://me:{KEY}@localhost/",
    ],
)
def test_a_key_is_removed_wherever_it_is_repeated(option):
    error = json.dumps({"error": {"message": f"No such user as {KEY}."}})
    text = f"curl {URL} {option} -d {QUOTED}\nHTTP/1.1 401 Unauthorized\n\n{error}"
    explained = explain(text)
    assert KEY not in without_keys(text) + result_json(explained).decode()
    assert (explained.outcome, explained.request) == ("error", BODY)
    assert without_keys(without_keys(text)) == without_keys(text)


@pytest.mark.parametrize(
    "text",
    [
        f"export OPENAI_API_KEY={KEY}\ncurl {URL}",
        f"curl {URL} -H 'Authorization: Bearer {KEY}",
        f'curl {URL} ^\n -H ^"x-api-key: {KEY}^"',
        f"> Authorization: Basic {KEY}\n< set-cookie: a={KEY}2; Path=/",
        f'curl {URL} -d "{{\\"api_key\\": \\"{KEY}\\"}}"',
        json.dumps({"request": {"api_key": KEY}, "url": f"http://localhost/?key={KEY}2"}),
        json.dumps({"error": {"message": f"Incorrect API key provided: {KEY}. See the docs."}}),
        json.dumps({"content": f"Use\nsk-proj-{KEY}"}),
    ],
)
def test_a_key_is_removed_from_text_that_is_no_whole_call(text):
    assert KEY not in without_keys(text)


def test_a_key_in_the_body_stays_out_of_the_corrected_request():
    explained = explain(CUT, BODY | {"api_key": KEY})
    assert KEY not in result_json(explained).decode()
    assert "Put your key back" in explained.notes[-1]


def test_talk_about_keys_is_left_alone():
    said = (
        "Run docker run -u 1000:1000, or curl -H 'Authorization: Bearer YOURS' a.test/?key=1. EMPTY task-list-of-2024-x"
    )
    logprobs = {"content": [{"token": "key", "logprob": -1.5}]}
    response = {"choices": [{"message": {"content": said}, "finish_reason": "stop", "logprobs": logprobs}]}
    explained = explain(f"curl {URL} -H 'Authorization: Bearer EMPTY' -d {QUOTED}\n{json.dumps(response)}")
    assert (explained.calls[0].answer, explained.trace.steps[0].text) == (said, "key")
    lists = json.dumps({"stop": ["Key: ", "token=1"], "tokens": [" -u", "://", "a@"]})
    assert without_keys(lists) == lists


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no response here"),
        ("Hello", "no response here"),
        (GOT[:40], "not valid JSON"),
        ('{"a": 1}', "not a response"),
        pytest.param('{"a":' * 100_000, "not valid JSON", id="deep"),
        (f"curl {URL} -d {QUOTED}", "never run"),
        (f"curl {URL}\ncurl: (7) Failed to connect", "Failed to connect"),
        (f"curl {URL} -d '{{", "never closed"),
        (f"curl {URL} -d @- <<EOF\n{{}}", "never closed"),
        (f"{GOT}\n{GOT}", "more than one call|several responses"),
        (json.dumps([{"id": it, "choices": [{"text": "a", "finish_reason": "stop"}]} for it in "ab"]), "more than one"),
        (
            "\n".join(json.dumps({"responseId": it, "candidates": [{"finishReason": "STOP"}]}) for it in "ab"),
            "more than",
        ),
        (PASTES["meter"] + "\n" + PASTES["meter"], "more than one call"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(InspectorError, match=cause):
        explain(text)


def test_text_past_the_limit_is_refused():
    with pytest.raises(InspectorError, match="limit of 32 MiB"):
        explain(b" " * (pasted.LARGEST_PASTE + 1))


def test_a_proxy_s_page_is_an_error():
    explained = explain(f"curl -i {URL}\nHTTP/1.1 504 Gateway Time-out\nServer: x\n\n<html><h1>Timed out</h1></html>")
    assert (explained.outcome, explained.calls[0].status, explained.calls[0].error) == ("error", 504, "Timed out")

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, read_prompts
from inspector.storage.prompt_files import parse_prompts


def prompts_in(content, name, **options):
    return parse_prompts(content, name, **options).prompts


PROMPTS = ["Café, please; now", 'Say "hi"', "007"]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", 'id,prompt\n1,"Café, please; now"\n2,"Say ""hi"""\n3,007\n', "utf-8"),
        ("A.CSV", 'ID;Prompt \r\n1;"Café, please; now"\r\n;\r\n2;"Say ""hi"""\r\n3;007\r\n;\r\n', "cp1252"),
        ("a.csv", 'sep=;\nMy prompts;\n\nprompt;note\n"Café, please; now";x\n"Say ""hi""";\n007\n', "utf-8-sig"),
        ("a.tsv", 'Question\tid\rCafé, please; now\t1\r"Say ""hi"""\t2\r007\t3', "utf-16"),
        ("a.csv", 'prompt\nCafé, please; now\n"Say ""hi"""\n007', "utf-8"),
        ("a.csv", 'Prompts,\nid,prompt\n1,"Café, please; now"\n2,"Say ""hi"""\n3,007\n', "utf-8"),
        ("a.csv", 'id, prompt\n1, "Café, please; now"\n2, "Say ""hi"""\n3, 007\n', "utf-8"),
        ("a.jsonl", '["Café, please; now",\n{"prompt": "Say \\"hi\\""}, "007"]', "utf-8"),
        ("a.jsonl", '[\n"Café, please; now",\n"Say \\"hi\\"",\n"007"\n]', "utf-8"),
        ("a.txt", 'Café, please; now\r\n\r\nSay "hi"\r\n007\r\n', "utf-16"),
        ("a.json", '{"prompts": ["Café, please; now", "Say \\"hi\\"", "007"]}', "utf-8-sig"),
        ("a.json", '{"Prompt": "Café, please; now"}\n{"text": "Say \\"hi\\""}\n"007"', "utf-8"),
        ("a.jsonl", '{"prompt": "Café, please; now"}\r\n\r\n{"prompt": "Say \\"hi\\""}\r\n{"prompt": "007"}', "utf-8"),
    ],
)
def test_files_as_they_are_saved(name, text, encoding):
    assert prompts_in(text.encode(encoding), name) == PROMPTS


def test_other_shapes():
    assert prompts_in(b'prompt\r\n"a\r\nb"\r\n', "a.csv") == ["a\nb"]
    assert prompts_in(b"Is it, or not?\nWhy\n", "a.csv") == ["Is it, or not?", "Why"]
    assert prompts_in(b"Frage;Antwort\nWer?;Ich", "a.csv", column="frage") == ["Wer?"]
    assert prompts_in(b'[{"instruction": "Add.", "input": "1 2", "output": "3"}]', "a.json") == ["Add.\n\n1 2"]
    chat = b'{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]}'
    assert prompts_in(chat, "a.jsonl") == prompts_in(chat, "a.json") == [[{"role": "user", "content": "Hi"}]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"Frage;Antwort\nWer?;Ich", "no column called"),
        ("a.csv", b"id,prompt\n1,a\n2,b, c", "line 3: It has 3 cells"),
        ("a.csv", b'prompt\na\n"b\nc\n', "from line 3"),
        ("a.csv", b"prompt,Prompt\na,b", "two columns called prompt"),
        ("a.jsonl", b'"a"\n{oops}', "line 2: It is not valid JSON"),
        ("a.json", b'[{"foo": 1}]', "item 1 has no .* it has foo"),
        ("a.xlsx", b"PK", "save it as CSV"),
        ("a.txt", b"\n \n", "no prompts"),
        pytest.param("a.txt", b"a\n" * 5001, "more than 5,000", id="too many"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(name, content, cause):
    with pytest.raises(InspectorError, match=cause):
        prompts_in(content, name)


def test_a_messages_cell_is_read_as_messages():
    cell = '"[{""role"": ""user"", ""content"": ""Hi""}, {""role"": ""assistant"", ""content"": ""Yo""}]"'
    chats = [[{"role": "user", "content": "Hi"}]]
    assert prompts_in(f"id,messages\n1,{cell}".encode(), "a.csv") == chats
    assert prompts_in(f"id,chat\n1,{cell}".encode(), "a.csv", column="chat") == chats
    assert prompts_in(b"messages\n[urgent] Hi", "a.csv") == ["[urgent] Hi"]
    assert prompts_in(b'prompt\n[{"role": "admin"}]\n{oops', "a.csv") == ['[{"role": "admin"}]', "{oops"]
    with pytest.raises(InspectorError, match="line 2: its “messages” is not valid JSON"):
        prompts_in(b"messages\n[{'role': 'user', 'content': 'Hi'}]", "a.csv")


def test_the_description_names_the_column_the_first_prompts_and_the_encoding():
    content = "id;Query\n1;a\n2;b\n3;c\n4;Jaka jest najdłuższa rzeka na świecie?".encode("cp1250")
    assert parse_prompts(content, "a.csv").description == [
        "Using 4 prompts from a.csv, in column “query”.",
        "1. “a”",
        "2. “b”",
        "3. “c”",
        "Decoded as Windows-1250; if letters look wrong, name another encoding. "
        "Words outside ASCII: “najdłuższa” and “świecie?”.",
    ]


def test_the_public_reader_returns_a_list_and_takes_an_encoding(tmp_path):
    (tmp_path / "a.txt").write_text("déjà vu", encoding="cp1252")
    assert read_prompts(tmp_path / "a.txt", encoding="windows-1252") == ["déjà vu"]


@given(
    st.sampled_from(["a.csv", "a.json", "a.jsonl", "a.txt"]),
    st.lists(st.sampled_from([*(bytes([it]) for it in b'",;\n\r[]{}:1\0\xff'), b"prompt", b'"prompt"', b"null"])),
)
def test_a_damaged_file_gives_prompts_or_a_message(name, parts):
    try:
        assert all(prompts_in(b"".join(parts), name))
    except InspectorError as error:
        assert name in str(error)

"""Every link, command, option and Python name in the manual leads to something that exists."""

import re
from urllib.parse import urlsplit

import pytest
from typer.main import get_command

import inspector
from inspector.cli.main import _app
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
NOT_OURS = {"stop-rules.md": {"--special"}, "CHANGELOG.md": {"--stop-tokens", "--token-id", "--host"}}
"""llama.cpp's option, and the old names of renamed ones."""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def options():
    """By command. The dashboard's are under ""."""
    program = get_command(_app([]))
    return {
        name: {"--help", *(option for it in command.params for option in (*it.opts, *it.secondary_opts))}
        for name, command in {"": program, **program.commands}.items()
    }


@each_page
def test_relative_links_and_their_anchors_resolve(page):
    for link in map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", read(page)))):
        if not link.scheme:
            target = page.parent / link.path if link.path else page
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target), link.geturl()


@each_page
def test_command_lines_use_real_commands_with_their_own_options(page, options):
    for command, rest in re.findall(r"(?:^|^\$ |run: |`)stop-inspector +([a-z]*)([^`\n]*)", read(page), re.MULTILINE):
        assert command in options
        assert set(OPTION.findall(rest)) <= options[command], command + rest


@each_page
def test_every_option_named_exists(page, options):
    text = re.sub(r"python -m benchmarks[^`\n]*|ARGS=[^`\n]*", "", read(page))
    assert set(OPTION.findall(text)) - set().union(*options.values()) <= NOT_OURS.get(page.name, set())


@each_page
def test_every_python_name_is_public(page):
    assert set(re.findall(r"(?<![\w/-])inspector\.(\w+)", read(page))) <= set(inspector.__all__)


def test_the_table_of_commands_lists_exactly_those_that_exist(options):
    table = read(ROOT / "docs" / "cli-and-api.md").partition("| Command |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `([a-z]+)[ `]", table, re.MULTILINE)) == set(options) - {""}


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in read(PAGES[0])] == []

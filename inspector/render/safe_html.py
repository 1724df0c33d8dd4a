"""HTML around text that we did not write. Everything that is not ours goes through `safe`."""

import html
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from inspector.common.wording import inert
from inspector.findings.finding import Finding
from inspector.render.ending_styles import STYLES
from inspector.trace.result import Result, Status
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token

_SPACES = {" ": "space", "\t": "tab", "\n": "newline"}
_DRAWN = {space: f'<i class="si-{name}">{space}</i>' for space, name in _SPACES.items()}
_DRAWN |= {chr(0xDC00 + byte): f"<small>{byte:02x}</small>" for byte in range(0x80, 0x100)}


@cache
def asset(name: str) -> str:
    return (files("inspector.render") / "assets" / name).read_text(encoding="utf-8")


def style_sheet() -> str:
    colours = "".join(f".si-{reason}{{--brake:{style.colour}}}" for reason, style in STYLES.items())
    return f"<style>:root{{--eos:{STYLES[Reason.STOP_TOKEN].colour}}}{colours}{asset('style.css')}</style>"


def safe(text: object) -> str:
    return html.escape(inert(str(text)))


def icon(reason: Reason) -> str:
    return f'<span class="si-icon si-{reason}" aria-hidden="true">{STYLES[reason].icon}</span>'


def reason_label(reason: Reason) -> str:
    return f'<span class="si-unbroken">{icon(reason)} {STYLES[reason].name}</span>'


def headline_html(reason: Reason, sentence: str, detail: str = "") -> str:
    return (
        f'<div class="si-headline" role="status">{icon(reason)}'
        f"<div><strong>{safe(sentence)}</strong><small>{safe(detail)}</small></div></div>"
    )


def findings_headline(result: Result, findings: Sequence[Finding], sentence: str, detail: str) -> str:
    """The icon shows what is likely to end the output: the stop token, or after an error a limit."""
    if any(finding.severity == "error" for finding in findings):
        return headline_html(Reason.MAX_TOKENS, sentence, detail)
    return headline_html(Reason.STOP_TOKEN if result.status is Status.WHOLE else Reason.UNRECORDED, sentence, detail)


def token_chip(token: Token, classes: str = "", with_id: bool = False) -> str:
    """One token by itself, for ribbons that need no selection. Parts of characters show as hex."""
    characters = token.bytes.decode(errors="surrogateescape") or " "
    shown = "".join(_DRAWN.get(character) or safe(character) for character in characters)
    shown += f"<sub>{token.token_id}</sub>" if with_id else ""
    special = "si-special " if token.special else ""
    return f'<span class="si-token {special}{classes}" title="id {token.token_id}">{shown}</span>'


def chips_html(chips: str) -> str:
    return f'<div class="si-ribbon" tabindex="0">{chips}</div>'


def note_html(text: str) -> str:
    return f'<p class="si-note">{safe(text)}</p>'


def text_html(text: str) -> str:
    return f'<div class="si-text" tabindex="0" data-empty="(no text)">{safe(text)}</div>'


def badge(finding: Finding) -> str:
    return f'<span class="si-severity si-{finding.severity}">{finding.severity}</span>'


def finding_html(finding: Finding) -> str:
    return (
        f'<div class="si-finding">{badge(finding)}<strong>{safe(finding.title)}</strong>'
        f"<p>{safe(finding.evidence)}</p><p>{safe(finding.remedy)} <code>{safe(finding.code)}</code></p></div>"
    )


def table_html(columns: list[str], rows: list[list[str]], highlighted: list[bool] | None = None) -> str:
    """Cells are HTML, so callers pass anything that is not theirs through `safe`."""
    head = "".join(f"<th>{safe(column)}</th>" for column in columns)
    body = "".join(
        f'<tr class="{"si-differs" if marked else ""}">{"".join(f"<td>{cell}</td>" for cell in row)}</tr>'
        for row, marked in zip(rows, highlighted or [False] * len(rows), strict=True)
    )
    return f'<div class="si-table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'

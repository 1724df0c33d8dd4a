"""One name, icon and colour per ending, shared by the terminal and every page."""

from typing import NamedTuple

from inspector.trace.stop_rule import Reason


class Style(NamedTuple):
    name: str
    icon: str
    colour: str


# Hues from the Okabe-Ito palette, which colour-blind readers can tell apart, at mid lightness for both themes.
STYLES = {
    Reason.STOP_TOKEN: Style("stop token", "●", "#009e73"),
    Reason.STOP_SEQUENCE: Style("stop sequence", "◆", "#2b8cd6"),
    Reason.MAX_TOKENS: Style("max_tokens", "■", "#d97a00"),
    Reason.CONTEXT_LIMIT: Style("context limit", "▲", "#c4679d"),
    Reason.UNRECORDED: Style("not recorded", "○", "#85898f"),
}

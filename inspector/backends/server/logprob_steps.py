"""From a server's entry for one token to a step. What it does not say stays unknown."""

from inspector.backends.server.dialects.dialect import looks_special
from inspector.backends.server.server_vocabulary import ServerVocabulary
from inspector.calls.events import Entry
from inspector.trace.model_info import WELL_KNOWN_STOPS
from inspector.trace.steps import Alternative, Step, StopScore
from inspector.trace.tokens import UNNAMED_EOS_ID, Token, stand_in_id
from inspector.trace.trace import Trace


def scored_step(entry: Entry, is_sent: bool, trace: Trace, vocabulary: ServerVocabulary) -> Step:
    """`is_sent` says whether its text reached the caller, as a special token's does not."""
    ids = _ids_by_bytes(trace)
    special = not is_sent and (looks_special(entry.data) or entry.data in ids)
    token_id = entry.token_id
    if token_id is None:
        token_id = stand_in_id(entry.data) if is_sent and looks_special(entry.data) else _id_of(entry, ids)
    data = entry.data
    if not data and entry.token_id is not None and vocabulary.dialect.blanks_special_tokens:
        data, special = vocabulary.by_id(entry.token_id).bytes, True

    ranked = sorted((it for it in entry.top if it.logprob is not None), key=lambda it: -(it.logprob or 0))
    # Without ids, the chosen token is the entry that reads and scores the same.
    listed = [
        (token_id if it.token_id is None and it[:2] == entry[:2] else _id_of(it, ids), it.data, it.logprob or 0.0)
        for it in ranked
    ]
    top = tuple(
        Alternative(other, _spelling(other, text, vocabulary), None, logprob)
        for other, text, logprob in listed[: trace.alternatives]
    )
    vocabulary.remember({other: text for other, text, _ in listed[: trace.alternatives]})
    watched = {token.token_id for token in trace.candidates} | ({token_id} if special else set())
    is_top_list = vocabulary.dialect.lists_top_scores(trace)
    stops = {watched_id: _stop_score(watched_id, listed, is_top_list) for watched_id in watched}
    if token_id in stops and stops[token_id].logprob is None:
        stops[token_id] = StopScore(None, entry.logprob, below=stops[token_id].below)
    return Step(token_id=token_id, bytes=data, special=special, logprob=entry.logprob, top=top, stops=stops)


def _ids_by_bytes(trace: Trace) -> dict[bytes, int]:
    ids = {token.bytes: token.token_id for token in trace.candidates if token.bytes}
    if any(token.token_id == UNNAMED_EOS_ID for token in trace.candidates):
        return dict.fromkeys(map(str.encode, WELL_KNOWN_STOPS), UNNAMED_EOS_ID) | ids
    return ids


def _id_of(entry: Entry, ids: dict[bytes, int]) -> int:
    if entry.token_id is not None:
        return entry.token_id
    return ids[entry.data] if entry.data in ids else stand_in_id(entry.data)


def _spelling(token_id: int, data: bytes, vocabulary: ServerVocabulary) -> str:
    is_askable = not data and token_id >= 0 and vocabulary.dialect.blanks_special_tokens
    return (vocabulary.by_id(token_id) if is_askable else Token(token_id=token_id, bytes=data)).spelling


def _stop_score(token_id: int, listed: list[tuple[int, bytes, float]], is_top_list: bool) -> StopScore:
    for index, (other, data, logprob) in enumerate(listed):
        if other == token_id:
            rank = 1 + sum(higher > logprob for _, _, higher in listed[:index])
            return StopScore(rank if is_top_list else None, logprob)
        if token_id == UNNAMED_EOS_ID and (not data or looks_special(data)):
            return StopScore(None, None, below=index)  # this one may be EOS under a name that we do not know
    if not (is_top_list and listed):
        return StopScore(None, None)
    return StopScore(None, None, below=len(listed), ceiling=listed[-1][2])

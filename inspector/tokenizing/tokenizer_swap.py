"""Whether one tokenizer can stand in for another in front of the same weights."""

from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.tokenizing.vocabulary import Vocabulary


def check_same_ids(own: Vocabulary, other: Vocabulary) -> None:
    """Added tokens may differ, as they do between a base model and its fine-tune. Ordinary ones may not."""
    added = own.tokenizer.added_tokens_decoder.keys() | other.tokenizer.added_tokens_decoder.keys()
    theirs = other.tokenizer.get_vocab()
    ordinary = {name: token_id for name, token_id in own.tokenizer.get_vocab().items() if token_id not in added}
    moved = sorted(token_id for name, token_id in ordinary.items() if theirs.get(name) != token_id)
    if not moved:
        return
    example = next((n for n in moved if len(own.token(n).bytes) > 3 and own.token(n).spelling[1:].isalpha()), moved[0])
    raise InspectorError(
        f"The tokenizer of {other.name} cannot run {own.name}: {len(moved):,} of its {len(ordinary):,} ordinary "
        f"tokens have other ids there. To the model id {example} is {quote(own.token(example).spelling)}; to that "
        f"tokenizer it is {other.token(example).label}. A model knows only ids, so the output would be noise."
    )

"""Whether a note rests on what its sender said."""

import re

from memcode.home.changes import Source

_FILLER = re.compile(r"the|a|an|is|are|was|has|have|of|to|in|at|on|and|s|their|his|her|user|owner")


def source_of(note: str, words: str, *, tainted: bool) -> Source:
    """After outside text, one word that the sender didn't say is enough to doubt a note:
    it may be the address or the number that the outside text wanted to plant."""
    said = words.casefold()
    tokens = set(_tokens(said))
    stems = {_stem(token) for token in tokens}
    claims = [token for token in _tokens(note.casefold()) if not _FILLER.fullmatch(token)]
    # Scripts without spaces make one token of a whole phrase.
    found = sum(
        _stem(token) in stems or (not token.isascii() and token in said) for token in claims
    )
    if tainted:
        return "told" if claims and found == len(claims) else "read"
    return "told" if found and found * 3 >= len(claims) else "inferred"


def _tokens(text: str) -> list[str]:
    return re.findall(r"\w+(?:[@./:-]+\w+)*", text)


def _stem(token: str) -> str:
    return re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", token) if token.isalpha() else token

"""Token estimates for no tokenizer in particular. They lean high, so that budgets hold."""

import re

# About one token each: part of a word, up to three digits, a run of blanks, a little punctuation.
_ASCII_PIECE = re.compile(
    r"[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|[0-9]{1,3}|\s{2,16}|\n|[!-/:-@\[-`{-~]{1,2}"
)
_NON_ASCII_PIECE = re.compile(r"[\x80-\u07ff]{1,2}|[\u0800-\U0010ffff]")
_ENCODED = re.compile(r"\b[A-Za-z0-9+/]{60,}")
_CHARACTERS_PER_TOKEN = 4
_SAMPLE_CHARACTERS = 200_000


def estimate_tokens(text: str) -> int:
    """Within a fifth above what OpenAI's tokenizers count, for English, JSON and code."""
    if len(text) > _SAMPLE_CHARACTERS:
        sample = estimate_tokens(text[:_SAMPLE_CHARACTERS])
        return -(-sample * len(text) // _SAMPLE_CHARACTERS)
    pieces = _ASCII_PIECE.subn("", text)[1]
    # Base64 looks like short words, but no tokenizer has learned them.
    pieces += sum(len(run) // 5 for run in _ENCODED.findall(text) if not run.islower())
    if not text.isascii():
        pieces += _NON_ASCII_PIECE.subn("", text)[1]
    return max(pieces, -(-len(text) // _CHARACTERS_PER_TOKEN))


def head_within(text: str, max_tokens: int) -> str:
    """The longest start of the text that fits, ending with a whole word where it can."""
    low, high = 0, min(len(text), max_tokens * _CHARACTERS_PER_TOKEN)
    if high == len(text) and estimate_tokens(text) <= max_tokens:
        return text
    while low < high:
        middle = (low + high + 1) // 2
        if estimate_tokens(text[:middle]) <= max_tokens:
            low = middle
        else:
            high = middle - 1
    if low < len(text) and (blank := text.rfind(" ", low // 2, low + 1)) > 0:
        low = blank
    return text[:low]

"""Normalization and flip augmentation of text prompts."""

import re
import unicodedata

from oast_mm.errors import InputError

_OPPOSITE = {"left": "right", "right": "left"}


def normalize_text(text: str) -> str:
    """Collapses whitespace and applies Unicode NFC; extra spaces and combining accents would add tokens."""
    if not text.strip():
        raise InputError("the text prompt is empty; describe the object, as in 'the dog on the left'")
    return " ".join(unicodedata.normalize("NFC", text).split())


def swap_left_right(text: str) -> str:
    """Swaps the words "left" and "right", preserving case. Substrings, as in "bright", are unchanged."""

    def swap_match(match: re.Match[str]) -> str:
        word, opposite = match[0], _OPPOSITE[match[0].casefold()]
        return opposite.upper() if word.isupper() else opposite.title() if word.istitle() else opposite

    return re.sub(r"\b(?a:left|right)\b", swap_match, text, flags=re.IGNORECASE)

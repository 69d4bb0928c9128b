"""The failures that a user can mend. Each message names the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class HistoshiftError(ValueError):
    """Bad input or a refused request. The command line prints it without a traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the nearest of `choices`, or lists them."""
    known = sorted(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {some(known, 12)}."


def some(items: Iterable[object], most: int = 5) -> str:
    """Join the first few items and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest

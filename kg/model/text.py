"""Prose that may be given in several languages, and lists of names cut short for a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Text:
    value: str
    language: str = ""
    """A language tag in lower case, or empty."""

    def key(self) -> list[str]:
        return [self.value, self.language]


def shown(texts: Iterable[Text]) -> list[str]:
    """The texts of one language: those that name none, else the English ones, else those of the first tag."""
    ranked = sorted(
        (bool(text.language), text.language.partition("-")[0] != "en", text.language, text.value) for text in texts
    )
    return list(dict.fromkeys(value for _, _, language, value in ranked if language == ranked[0][2]))


def some(names: Iterable[str], most: int = 8) -> str:
    """The first few, and how many more there are."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")

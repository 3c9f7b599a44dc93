"""The text of a file that a person saved, in whatever encoding their program chose."""

import json
import re
import unicodedata

from kg.errors import InputError
from kg.sources.authored.nodes import Context

_WESTERN = "cp1252"
_FENCE = re.compile(r"\A```\w*|^```(?=\s*\Z)", re.MULTILINE)


def decode(data: bytes, context: Context) -> str:
    """Line ends come out as line feeds."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        if encoding != "utf-8":
            raise InputError(f"it starts as {encoding.upper()}, and is damaged. Save it as UTF-8.") from error
        text = _legacy(data, context)
    text = text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")
    # Text copied from a wiki or a chat keeps its fence. The lines stay, so that their numbers do.
    return _FENCE.sub("", text) if text.startswith("```") else text


def _legacy(data: bytes, context: Context) -> str:
    """Bytes cannot say which code page they are in, so only what reads as Western text is taken for it."""
    lines, guessed = [], 0
    for number, line in enumerate(data.splitlines(), 1):
        try:
            # Rows pasted together from two programs can differ in their encoding.
            lines.append(line.decode())
        except UnicodeError:
            lines.append(line.decode(_WESTERN, "replace"))
            if not _is_western(lines[-1]):
                reason = "its encoding is neither Unicode nor Windows-1252. Save it as UTF-8."
                raise InputError(reason, context.source, number) from None
            guessed = guessed or number
    if guessed:
        message = "The file is not Unicode, and was read as Windows-1252. If its accents look wrong, save it as UTF-8."
        context.warn("encoding", guessed, message)
    return "\n".join(lines)


def _is_western(text: str) -> bool:
    """Another script shows as a run of accented letters, or as a symbol in the middle of a word."""
    run = 0
    for before, character, after in zip(f" {text}", text, f"{text[1:]} ", strict=False):
        category = "" if character.isascii() else unicodedata.category(character)
        run = run + 1 if category and not character.isspace() else 0
        stray = category in ("No", "Sc", "Sk") and character != "\u00b4" and before.isalpha() and after.isalpha()
        if run > 3 or stray or character == "\ufffd":
            return False
    return True

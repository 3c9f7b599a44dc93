"""Takes secrets out of free text, and leaves the words around them."""

import re

from kg.redaction.secrets import clean_url, is_secret_name, settings

HIDDEN = "[redacted]"
_URL = re.compile(r"\b[a-z][a-z0-9+.-]{0,30}://\S+", re.IGNORECASE)
_KEY_BLOCK = re.compile(r"-----BEGIN .*", re.DOTALL)
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]{1,80})([\"']?\s{0,4}[=:]\s{0,4})(?!//)(?=\S)")
_VALUE = re.compile(r"\"[^\"]*\"|'[^']*'|(?:(?:bearer|basic)\s+)?\S+", re.IGNORECASE)
_ARGUMENT = re.compile(r"(?<!\S)(--?[\w-]{1,80}|bearer)(\s+)(?=\S)", re.IGNORECASE)
_WORD = re.compile(r"[\w-]{11,}(?:\.[\w-]+)*")


def looks_secret(value: str) -> bool:
    return any(setting.get("secret") for setting in settings("value", value))


def clean_text(text: str) -> str:
    text = _KEY_BLOCK.sub(HIDDEN, _URL.sub(lambda url: clean_url(url[0]), text))
    for introduction in (_ASSIGNMENT, _ARGUMENT):
        text = _without_values(text, introduction)
    return _WORD.sub(lambda word: HIDDEN if looks_secret(word[0][:200]) else word[0], text)


def _without_values(text: str, introduction: re.Pattern[str]) -> str:
    parts: list[str] = []
    done = 0
    for match in introduction.finditer(text):
        if match.start() >= done and is_secret_name(match[1]) and (value := _VALUE.match(text, match.end())):
            parts += text[done : match.end()], HIDDEN
            done = value.end()
    return "".join([*parts, text[done:]])

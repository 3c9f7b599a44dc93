"""Pins a command line and environment variables, any of which may be a secret under an innocent name."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from kg.redaction.locations import HIDDEN
from kg.redaction.names import is_credential_name, is_secret_name
from kg.redaction.text import clean_message

_OPTION = re.compile(r"--|-[a-zA-Z]|--[a-z]+(-[a-z]+)*")
_DBT_VERBS = {"build", "run", "seed", "snapshot", "test", "retry", "clone", "compile", "docs", "run-operation"}
_ALWAYS = re.compile(r"DBT_\w+|PYTHON(PATH|HASHSEED)|TZ|LANG|LC_\w+")
_OF_THE_SHELL = {"_", "PWD", "OLDPWD", "SHLVL"}
_LEFT_OUT = "…"


def fingerprint(text: str, salt: str) -> str:
    """Equal for equal values, and dear to guess, since the value may be a secret that nothing gives away."""
    hashed = hashlib.scrypt(os.fsencode(text), salt=os.fsencode(salt), n=2**13, r=8, p=1, dklen=16)
    return f"scrypt:{hashed.hex()}"


def command_settings(command: Sequence[str], paths: Collection[str], pipeline: str) -> list[dict[str, str]]:
    """The program, option names and paths can be read. The other words only go into a fingerprint."""
    whole = clean_message(" ".join(command))
    # What is surely a secret is in no fingerprint, and so a new password makes no other pin.
    words = [word if word in whole else _without_secret(word) for word in command]
    shown: list[str] = []
    for before, word in pairwise(["", *words]):
        is_verb = before.rpartition("/")[2] in ("dbt", "dbt-ol") and word in _DBT_VERBS
        is_path = word in paths or os.path.lexists(word)
        is_value = before.startswith("-") and is_secret_name(before)
        plain = not shown or (not is_value and (is_verb or is_path or _OPTION.fullmatch(word)))
        shown.append(os.fsencode(word).decode(errors="replace") if plain else _LEFT_OUT)
    return [
        {"name": "command", "value": " ".join(shown)},
        {"name": "arguments", "value": fingerprint("\0".join(words), pipeline)},
    ]


def _without_secret(word: str) -> str:
    cleaned = clean_message(word)
    return HIDDEN if cleaned == word else cleaned


def variable_settings(
    environment: Mapping[str, str], words: Iterable[str], pipeline: str
) -> Iterator[dict[str, str | bool]]:
    """The variables that the command or its code names. A secret is pinned by name, and any other by fingerprint."""
    named = {word for word in words if word in environment} | set(filter(_ALWAYS.fullmatch, environment))
    for name in sorted(named - _OF_THE_SHELL):
        if is_credential_name(name) or name.startswith("DBT_ENV_SECRET"):
            yield {"name": name, "secret": True}
        else:
            yield {"name": name, "value": fingerprint(clean_message(environment[name]), f"{pipeline} {name}")}

"""Keeps secrets out of what is stored. SQL has its own redaction."""

import json
import re
from collections.abc import Iterator
from typing import Any

_SECRET_WORD = (
    r"pass(?:w(?:or)?d|phrase|code)|pwd|secret|token|credential|signature|bearer|cookie|authoriz"
    r"|(?:api|access|private|account|license|signing|encryption|client|ssh|auth|master)[\W_]?key"
    r"|conn(?:ection)?[\W_]?str"
    r"|(?<![a-z])(?:pass|pw|keys?|auth|salt|pepper|sig|sas|dsn|jwt|pat|pin|otp|creds?|webhook)(?![a-z])"
)
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
_SECRET_INSIDE = re.compile(
    rf"(?:{_SECRET_WORD})\w{{0,40}}[\"']?\s{{0,4}}[=:]|--?[\w-]{{0,40}}(?:{_SECRET_WORD})\s|\b(?:bearer|basic)\s\S{{8}}"
    r"|-----BEGIN |\b(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk[-_](?:live|proj)|AKIA|eyJ)[\w-]{8}",
    re.IGNORECASE,
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_URL = re.compile(r"(?<![a-z0-9+.-])[a-z][a-z0-9+.-]{0,30}://\S+", re.IGNORECASE)
_PASSWORD = re.compile(r"(?<=://)[^/:@\s]{0,200}:(?!\d+(?:/|$))[^\s]{0,500}@(?=[^@/\s]*(?:[/?#;]|$))")
_WEB_USER = re.compile(r"^((?:git\+)?https?://)[^/\s]*@", re.IGNORECASE)
_ANY_USER = re.compile(r"(?<=://)[^/\s]*@")
_PROPERTY = re.compile(r";([^;=]{1,60})=[^;]*")
_MAX_VALUE = 2000


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(_CAMEL_HUMP.sub("_", name)))


def _without_secret_properties(url: str) -> str:
    return _PROPERTY.sub(lambda match: "" if is_secret_name(match[1]) else match[0], url)


def clean_url(url: str) -> str:
    """The URL without credentials, query or fragment."""
    url = _ANY_USER.sub("", _PASSWORD.sub("", url))
    return _without_secret_properties(re.split(r"[?#]", url, maxsplit=1)[0])


def clean_name(name: str) -> str:
    """A namespace or name, exactly as given unless it carries a password or a signed query.

    A user without a password stays, since `abfss://container@account` is a name.
    """
    if "://" in name:
        name = _without_secret_properties(_WEB_USER.sub(r"\1", _PASSWORD.sub("", name)))
    base, _, query = name.partition("?")
    keys = (pair.partition("=")[0] for pair in query.split("&") if "=" in pair)
    return base if any(is_secret_name(key) for key in keys) else name


def settings(name: str, value: Any) -> Iterator[dict[str, Any]]:
    """A parameter as flat settings. One that looks secret, by its name or its value, keeps its name alone."""
    if is_secret_name(name):
        yield {"name": name, "secret": True}
    elif isinstance(value, dict) and value:
        # In {"name": "DB_PASSWORD", "value": ...} the telling name is a value.
        label = str(value.get("name", value.get("key", "")))
        for key, item in value.items():
            hidden = key == "value" and is_secret_name(label)
            yield from ([{"name": f"{name}.{key}", "secret": True}] if hidden else settings(f"{name}.{key}", item))
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from settings(f"{name}.{index}", item)
    else:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        words = " ".join(map(str, value)) if isinstance(value, list) else text
        # A value that was altered to hide a part is not the value, so all of it becomes a reference.
        if (
            len(text) > _MAX_VALUE
            or _SECRET_INSIDE.search(words)
            or any(clean_url(url) != url for url in _URL.findall(words))
        ):
            yield {"name": name, "secret": True}
        else:
            yield {"name": name, "value": text}

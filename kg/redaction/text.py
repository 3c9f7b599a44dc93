"""Takes secrets out of free text, command lines and parameters, and leaves the words around them."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from kg.redaction.locations import HIDDEN, VALUE, clean_name, clean_url, settled
from kg.redaction.names import ORDINARY, SECRET_WORD, is_credential_name, is_secret_name

_MAX_VALUE = 2000
_URL = re.compile(r"(?<![a-z0-9+.-])[a-z][a-z0-9+.-]{0,30}://\S+", re.IGNORECASE)
_LOGIN = re.compile(r"""(?<![^\s"'=(])[\w$#.-]++[:/](?:[^\s@]{1,200}|[^\s@"]{0,200}"[^"]{1,200}")@\S*[^\s"']""")
_NAMED = re.compile(r"""(?<![\w.-])([\w.-]++)(?:["']?\s{0,4}[=:]\s{0,4}(?!//)|(\s++))(?=\S)""")
_VALUE = re.compile(rf"{VALUE}|(?:(?:bearer|basic)\s+)?\S+", re.IGNORECASE)
_TOKEN = re.compile(
    r"(?s:-----BEGIN .*)|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk[-_](?:live|proj)|AKIA|eyJ)"
    r"[\w-]{8,}(?:\.[\w-]+)*|(?:(?<=;pwd=)|(?<=;password=))[^;\n{\"']++(?=;)",
    re.IGNORECASE,
)
# A short option means a password only to certain programs: -p is a port to ssh, and -u means unique to sort.
_REST = r"(?:\.exe)?(?=\s)[^\n;|&]{0,300}?\s"
_BEFORE_PASSWORD = (
    rf"(?:mysql\w*|mariadb[\w-]*|7z){_REST}-p",
    rf"(?:mongo(?:sh|dump|restore|export|import)?|beeline|(?:docker|podman|az|oc|registry) login){_REST}-p\s*",
    r"sshpass\s+-p\s*|configure set \S*(?:secret|token)\w*\s+",
    rf"(?:sqlcmd|bcp|isql|osql|zip|unzip){_REST}-P\s*",
    rf"redis-cli{_REST}(?:-a|--pass)\s+|ldap\w+{_REST}-w\s*",
    rf"""curl{_REST}(?:-[a-zA-Z]{{0,4}}[uU]\s*|--(?:proxy-)?user[\s=]+)["']?[^\s:]{{0,100}}:""",
    rf"(?:sqlplus|sqlldr|expdp|impdp|rman){_REST}(?:userid=)?\w+/(?![\w/]*\.(?:sql|ctl|par)\b)",
    r"""(?:IDENTIFIED BY\s+|(?i:(?:identified by|password)\s+(?=["'])|authorization:\s*(?:basic|bearer|token)\s+))""",
    r"(?i:connect to \S+ user \S+ using\s+|(?<=\.)logon\s+[^\s,]+,\s*)",
    r"(?i:bearer)\s+(?=\S{0,40}[\d_=])",
)
_PASSWORD = re.compile(rf"""\b({"|".join(_BEFORE_PASSWORD)})(?:{VALUE}|(?!-)[^\s"']+)""")
_SECRET_INSIDE = re.compile(
    rf"(?:{SECRET_WORD})\w{{0,40}}[\"']?\s{{0,4}}[=:]|--?[\w-]{{0,40}}(?:{SECRET_WORD})\s|\b(?:bearer|basic)\s\S{{8}}",
    re.IGNORECASE,
)


def clean_message(text: str) -> str:
    """The text without what is surely a secret."""
    return settled(lambda text: _cleaned(text, clean_name, is_credential_name), text)


def clean_text(text: str) -> str:
    """The text without what may be a secret, and without the queries of its URLs."""
    return settled(lambda text: _cleaned(text, clean_url, _is_secret_setting), text)


def clean_prose(text: str) -> str:
    """A title or a description without what is surely a secret. "Primary key: id" is prose, and stays."""
    return clean_message(text).strip()


def looks_secret(value: str) -> bool:
    if len(value) > _MAX_VALUE or _SECRET_INSIDE.search(ORDINARY.sub("", value)):
        return True
    return _cleaned(value, clean_url, is_credential_name) != value


def settings(name: str, value: Any) -> Iterator[dict[str, Any]]:
    """A parameter as flat settings. One that looks secret, by its name or its value, keeps its name alone."""
    if _is_secret_setting(name):
        yield {"name": clean_message(name), "secret": True}
    elif isinstance(value, dict) and value:
        # In {"name": "DB_PASSWORD", "value": ...} the telling name is a value.
        label = str(value.get("name", value.get("key", "")))
        for key, item in value.items():
            hidden = key == "value" and _is_secret_setting(label)
            yield from ([{"name": f"{name}.{key}", "secret": True}] if hidden else settings(f"{name}.{key}", item))
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from settings(f"{name}.{index}", item)
    else:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        # A value that was altered to hide a part is not the value, so all of it becomes a reference.
        hidden = len(text) > _MAX_VALUE or looks_secret(" ".join(map(str, value)) if isinstance(value, list) else text)
        yield {"name": clean_message(name), **({"secret": True} if hidden else {"value": text})}


def _is_secret_setting(name: str) -> bool:
    return is_secret_name(ORDINARY.sub("", name))


def _cleaned(text: str, url: Callable[[str], str], is_secret: Callable[[str], bool]) -> str:
    text = _LOGIN.sub(lambda login: clean_name(login[0]), _URL.sub(lambda found: url(found[0]), text))
    text = _TOKEN.sub(HIDDEN, _PASSWORD.sub(rf"\1{HIDDEN}", text))
    parts: list[str] = []
    done = 0
    for match in _NAMED.finditer(text):
        # Only an option takes its value after a space. Any other name needs = or a colon.
        name, spaced = match.groups()
        takes_value = not spaced or name[0] == "-" or name.lower() == "bearer"
        if match.start() >= done and takes_value and is_secret(name) and (value := _VALUE.match(text, match.end())):
            parts += text[done : match.end()], HIDDEN
            done = value.end()
    return "".join([*parts, text[done:]])

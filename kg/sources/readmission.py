"""Checks a document that was made elsewhere. Its sender may have redacted it, and is not taken at its word.

Each source describes its stored form in a `stored.py`, with these types. They leave an honest document as it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal, Required

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from kg.model.documents import Document
from kg.model.times import parse_time
from kg.redaction.locations import HIDDEN, clean_name
from kg.redaction.names import ORDINARY, is_credential_name
from kg.redaction.text import clean_message
from kg.sources.allowlist import Json
from kg.sql.memory import redacted


def _time(text: str) -> str:
    try:
        parse_time(text)
    except ValueError:
        raise ValueError("it is not an ISO 8601 time") from None
    return text


Name = Annotated[str, AfterValidator(clean_name)]
Prose = Annotated[str, AfterValidator(clean_message)]
Time = Annotated[str, AfterValidator(_time)]
Digest = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class _Setting(TypedDict, total=False):
    name: Required[Prose]
    value: str
    secret: Literal[True]
    field: Name


def _hidden(setting: Json, *, telling_name: bool) -> Json:
    # `kg run` puts an ellipsis in the place of each word of a command that it leaves out.
    value = setting.get("value", "").replace("…", HIDDEN)
    is_secret = telling_name and is_credential_name(ORDINARY.sub("", setting["name"]))
    if "value" in setting and (is_secret or "secret" in setting or clean_message(value) != value):
        return {key: item for key, item in setting.items() if key != "value"} | {"secret": True}
    return setting


Setting = Annotated[_Setting, AfterValidator(lambda setting: _hidden(setting, telling_name=True))]
Dependency = Annotated[_Setting, AfterValidator(lambda setting: _hidden(setting, telling_name=False))]
"""A package may be called `python-jwt`, so only its version is judged."""


@cache
def _adapter(shape: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[shape], config=ConfigDict(extra="forbid"))


def conforming(shape: Any, value: Any) -> Any:
    """The value, cleaned. A part that the shape lacks is refused. The ValueError never quotes a value."""
    try:
        return _adapter(shape).validate_python([value])[0]
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        place = ".".join(str(part)[:80] for part in first["loc"][1:])
        raise ValueError(f"{place or 'it'} is wrong: {first['msg'].lower().removeprefix('value error, ')}") from None


def sql(text: str, *dialects: str | None) -> str:
    """Redacted for the first dialect, unless it already is for one of them."""
    return text if any(redacted(text, dialect) == text for dialect in dialects) else redacted(text, dialects[0])


def within(document: Document, body: Json, keys: Sequence[str], resources: Sequence[str]) -> Document:
    """For a document whose keys and resources cannot be told from its body. They must start as its source's do."""
    if not all(key.startswith(tuple(keys)) for key in document.keys):
        raise ValueError("it names a family of another source")
    if not all(name.startswith(tuple(resources)) for name in (*document.reads, *document.offers)):
        raise ValueError("it names a resource of another source")
    return replace(document, body=body, whole=False, ties=())

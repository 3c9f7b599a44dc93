"""Cuts JSON down to the parts that a source names, and reads back what was stored of settings."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeAlias

from pydantic import ConfigDict, StringConstraints, TypeAdapter, ValidationError

from kg.model.references import Setting

Json: TypeAlias = dict[str, Any]
Text = Annotated[str, StringConstraints(min_length=1)]


@cache
def _adapter(shape: Any) -> TypeAdapter[list[Json]]:
    # A list, since pydantic takes no configuration for a bare TypedDict.
    return TypeAdapter(list[shape], config=ConfigDict(coerce_numbers_to_str=True))


def checked(shape: Any, value: Any) -> Json:
    """The allowed parts of a value. The ValueError names the fault, and never quotes the value."""
    try:
        return _adapter(shape).validate_python([value])[0]
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        place = ".".join(str(part) for part in first["loc"][1:])
        problem = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg'].lower()}"
        raise ValueError(f"{place or 'it'} {problem}") from None


def setting(stored: Mapping[str, Any]) -> Setting:
    return Setting(stored["name"], stored.get("value"), stored.get("secret"))

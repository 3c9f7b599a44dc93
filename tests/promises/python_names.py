"""Finds the classes and members that a program can reach from the results of public calls."""

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from enum import Enum
from functools import cached_property
from typing import Literal, get_args, get_origin, get_type_hints

PROTOCOLS = ("__enter__", "__exit__", "__contains__", "__iter__", "__len__", "__str__")


def reachable(results):
    """The classes of the results, of the values inside them, and of all that their fields are declared to hold."""
    found = {type(value) for value in _values(results) if is_ours(type(value))}
    waiting = list(found)
    while waiting:
        declared = {part for hint in field_types(waiting.pop()).values() for part in _parts(hint) if is_ours(part)}
        waiting += declared - found
        found |= declared
    return found


def members(kind, results):
    """The public names on a class, and on its instances among the results."""
    own = [base for base in kind.__mro__ if is_ours(base)]
    names = {name for base in own for name in vars(base)} | set(field_types(kind))
    names |= {name for value in results if type(value) is kind for name in getattr(value, "__dict__", ())}
    return {name for name in names if not name.startswith("_") or name in PROTOCOLS}


def field_types(kind):
    """The declared type of each public field and property."""
    types = hints(kind)
    for name, member in inspect.getmembers(kind, lambda member: isinstance(member, property | cached_property)):
        types[name] = hints(member.fget if isinstance(member, property) else member.func).get("return")
    return {name: hint for name, hint in types.items() if not name.startswith("_")}


def spellings(kind):
    """Pairs of a member and a string that it can hold: an enum's values, or those of a `Literal` field."""
    if issubclass(kind, Enum):
        return {(name, member.value) for name, member in kind.__members__.items()}
    parts = ((name, part) for name, hint in field_types(kind).items() for part in _parts(hint))
    return {(name, value) for name, part in parts if get_origin(part) is Literal for value in get_args(part)}


def hints(owner):
    """Type hints, also those whose names are imported only for the type checker."""
    lent = {}
    while True:
        try:
            return get_type_hints(owner, localns=lent or None)
        except NameError as error:
            loaded = (vars(module) for name, module in list(sys.modules.items()) if name.split(".")[0] == "kg")
            lent[error.name] = next((names[error.name] for names in loaded if error.name in names), object)


def is_ours(kind):
    return inspect.isclass(kind) and kind.__module__.split(".")[0] == "kg"


def _parts(hint):
    yield hint
    for argument in get_args(hint):
        yield from _parts(argument)


def _values(value):
    yield value
    if dataclasses.is_dataclass(value):
        inside = [getattr(value, field.name) for field in dataclasses.fields(value) if not field.name.startswith("_")]
    elif isinstance(value, Mapping):
        inside = [*value, *value.values()]
    else:
        inside = value if isinstance(value, tuple | list | set | frozenset) else ()
    for item in inside:
        yield from _values(item)

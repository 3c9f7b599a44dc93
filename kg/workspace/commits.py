"""Has each answer name the commit that it saw."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from inspect import isfunction
from typing import Any, TypeVar

from kg.model.results import Result

C = TypeVar("C", bound=type)
seen: ContextVar[str | None] = ContextVar("seen", default=None)
"""The head digest of the commit whose graph the current verb has opened."""


def naming_the_commit(verbs: C) -> C:
    """Set `commit` on the result of each public method of a class."""
    for name, verb in list(vars(verbs).items()):
        if isfunction(verb) and not name.startswith("_"):
            setattr(verbs, name, _named(verb))
    return verbs


def _named(verb: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(verb)
    def ask(*arguments: Any, **options: Any) -> Any:
        token = seen.set(None)
        try:
            result = verb(*arguments, **options)
            if isinstance(result, Result) and hasattr(result, "__dict__") and seen.get():
                vars(result)["_commit"] = seen.get()
            return result
        finally:
            seen.reset(token)

    return ask

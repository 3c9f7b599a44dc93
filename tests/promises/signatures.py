"""Writes a signature as text, and says whether calls that fit such a text still fit a function."""

import ast
import inspect
from inspect import Parameter
from typing import get_args, is_typeddict

from tests.promises.python_names import hints

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def written(function):
    """Such as `(name, *, strict=False, run=...)`. A default is spelled out if it is a flag, a number or text."""
    return str(inspect.Signature(_parameters(function))).replace("=Ellipsis", "=...")


def faults(text, function):
    """The ways in which a call that fits the text would now fail, or mean something else."""
    old, new = ast.parse(f"def f{text}: ...").body[0].args, _parameters(function)
    by_name = {parameter.name: parameter for parameter in new if parameter.kind not in VARIADIC}
    order = [argument.arg for argument in old.args]
    defaults = dict(zip(reversed(order), reversed(old.defaults), strict=False))
    defaults |= {argument.arg: value for argument, value in zip(old.kwonlyargs, old.kw_defaults, strict=True) if value}
    names = order + [argument.arg for argument in old.kwonlyargs]

    positional = [parameter.name for parameter in new if parameter.kind in POSITIONAL]
    if positional[: len(order)] != order:
        yield f"the positional arguments are now {positional}"
    if old.vararg and (positional != order or all(parameter.kind != Parameter.VAR_POSITIONAL for parameter in new)):
        yield f"*{old.vararg.arg} is gone, or starts later"
    for name in names:
        if name not in by_name or by_name[name].kind == Parameter.POSITIONAL_ONLY:
            yield f"{name}= is gone"
    for name, parameter in by_name.items():
        if parameter.default is Parameter.empty and (name in defaults or name not in names):
            yield f"{name} is now required"
        elif name in defaults and ast.literal_eval(defaults[name]) not in (..., parameter.default):
            yield f"{name} has another default"


def _parameters(function):
    """Without `self` and annotations, and with `**options: Unpack[Options]` as the keywords that it stands for."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        unpacked = get_args(hints(function).get(parameter.name)) if parameter.kind == Parameter.VAR_KEYWORD else ()
        if unpacked and is_typeddict(options := unpacked[0]):
            for key in options.__annotations__:
                default = Parameter.empty if key in options.__required_keys__ else ...
                found.append(Parameter(key, Parameter.KEYWORD_ONLY, default=default))
        elif parameter.name != "self":
            default = parameter.default
            plain = default is Parameter.empty or type(default) in (bool, int, float, str)
            found.append(Parameter(parameter.name, parameter.kind, default=default if plain else ...))
    return found

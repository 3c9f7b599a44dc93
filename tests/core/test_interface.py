"""Names that programs are written against. `interface.txt` lists them, and lines are only ever added to it.

`python -m tests.core.test_interface` adds the new ones.
"""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from typing import get_args, get_type_hints

import click
import rdflib

import kg
from kg.cli.app import COMMANDS, cli
from kg.index.querylib import library, parameters, text
from kg.model.results import HIDDEN, Result
from kg.rdf.terms import LIN
from kg.workspace import Workspace
from tests.support import ROOT

LISTED = Path(__file__).with_name("interface.txt")


def options():
    for name in COMMANDS:
        command = cli.get_command(click.Context(cli), name)
        flags = [flag for param in command.params if isinstance(param, click.Option) for flag in param.opts]
        yield f"kg {name}", flags


def methods():
    yield "module kg", kg.__all__
    for name, method in inspect.getmembers(Workspace, inspect.isfunction):
        if not name.startswith("_"):
            arguments = list(inspect.signature(method).parameters.values())[1:]
            names = [argument.name for argument in arguments if argument.kind is not argument.VAR_KEYWORD]
            unpacked = [kind for argument in arguments[len(names) :] for kind in get_args(argument.annotation)]
            yield f"method {name}", names + [key for kind in unpacked for key in get_type_hints(kind)]


def json_keys(kind=Result):
    for result in kind.__subclasses__():
        yield f"result {result.__name__}", [field.name for field in fields(result) if field.metadata != HIDDEN]
        yield from json_keys(result)


def terms():
    for name in ("vocabulary", "codes"):
        subjects = rdflib.Graph().parse(ROOT / "ontology" / f"{name}.ttl").subjects()
        yield f"terms {name}", [subject.removeprefix(LIN) for subject in subjects if subject.startswith(LIN)]
    yield from ((f"query {name}", parameters(text(name))) for name in library())


def gathered(*sources):
    names = {}
    for owner, members in (pair for source in sources for pair in source):
        names.setdefault(owner, set()).update(members)
    return names


def present():
    # The commands come first, since importing them defines the results.
    return gathered(options(), methods(), json_keys(), terms())


def listed():
    lines = (line.partition(":") for line in re.sub(r"\n +", " ", LISTED.read_text()).splitlines())
    return gathered((owner, members.split()) for owner, _, members in lines)


def test_no_released_name_is_gone():
    now, released = present(), listed()
    assert released.keys() - now.keys() == set()
    assert {owner: names - now[owner] for owner, names in released.items() if names - now[owner]} == {}


def test_the_list_has_every_command_and_method():
    assert gathered(options(), methods()).keys() - listed().keys() == set()


if __name__ == "__main__":
    from textwrap import fill

    entries = sorted(gathered(listed().items(), present().items()).items())
    lines = (f"{owner}: {' '.join(sorted(names))}" for owner, names in entries)
    LISTED.write_text("".join(fill(line, 120, subsequent_indent="  ", break_on_hyphens=False) + "\n" for line in lines))

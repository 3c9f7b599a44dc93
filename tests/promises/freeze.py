"""Writes the lists in `released/`. It was run once, with the code of release 01e72cf:

    python -m tests.promises.freeze

Running it again only adds lines, which is how a later release makes its additions part of the promise.
A test that fails is mended in the product, never in these lists.
"""

import pkgutil
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import kg
import kg.recorder
from tests.promises import command_line, lists, python_calls, python_names, routes, signatures, vocabulary
from tests.promises.doors import kept_store, served

EXPORTED = [f"{module.__name__}:{name}" for module in (kg, kg.recorder) for name in module.__all__]
BASES = ["kg.model.results:Result", "kg.importers.sql.results:Lineage"]
FUNCTIONS = ["kg:open", "kg.importers.sql.analysis:analyse"]
# Programs build these themselves, so their constructors count. Every other class is only handed to them.
BUILT = [
    "kg:InputError",
    "kg:NotFoundError",
    "kg.workspace:Workspace",
    "kg.recorder:Table",
    "kg.recorder:Unknown",
    "kg.importers.sql.catalog:Catalog",
]
# Undocumented members that take or give the product's inner objects. They lack an underscore only because
# another module of the product uses them.
INTERNAL = re.compile(
    r"(\.of|:AttemptRecorder\.(conclude|item|outputs|touched)|:Catalog\.ending_in|:Unknown\.(KEY|KIND|iri|named)|:Id)\b"
)


def python_api(results):
    """Lines of `python-classes.txt`, `python-members.txt` and `python-signatures.txt`."""
    classes, members = [], []
    calls = [path + signatures.written(pkgutil.resolve_name(path)) for path in FUNCTIONS + BUILT]
    reachable = python_names.reachable(results)
    for kind in reachable:
        path = f"{kind.__module__}:{kind.__qualname__}"
        classes.append(path)
        members += [f"{path}.{name} can be {value}" for name, value in python_names.spellings(kind)]
        for name in python_names.members(kind, results):
            members.append(f"{path}.{name}")
            if callable(method := getattr(kind, name, None)) and not name.startswith("_"):
                calls.append(f"{path}.{name}{signatures.written(method)}")
    classes += [path for path in EXPORTED if pkgutil.resolve_name(path) in reachable]
    found = {"python-classes": classes, "python-members": members, "python-signatures": calls}
    return {name: [line for line in lines if not INTERNAL.search(line)] for name, lines in found.items()}


def facts(folder):
    answers, store = command_line.answers(folder / "commands"), kept_store(folder / "asked")
    with served(kept_store(folder / "served"), **routes.TOKENS) as client:
        replies = list(routes.routes(client))
    return python_api(python_calls.results(folder / "python")) | {
        "python-exports": EXPORTED + BASES,
        "flags": command_line.flags(),
        "json-keys": command_line.json_keys(answers),
        "json-codes": command_line.json_codes(answers),
        "routes": replies,
        "rdf-terms": vocabulary.terms(),
        "rdf-in-a-store": vocabulary.stored_terms(store),
        "rules": vocabulary.rules(),
        "queries": vocabulary.queries(store),
    }


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name, lines in facts(Path(scratch)).items():
            path = lists.FOLDER / f"{name}.txt"
            every = {*lines, *(lists.released(name) if path.exists() else ())}
            path.write_text("".join(f"{line}\n" for line in sorted(every)), encoding="utf-8")

"""The W3C SHACL suite, through both ways of running compiled shapes.

Results are compared as sets, by focus node, path, value, shape, component and severity. A blank node
matches any blank node.
"""

from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from kg.errors import InputError, KgError
from kg.index.embedded import EmbeddedIndex
from kg.rdf.syntax import RdfFile
from kg.rdf.terms import to_ntriples
from kg.shacl.checks import Outcome, sh
from kg.shacl.engine import Engine
from kg.shacl.graphs import MemoryGraph
from kg.shacl.literals import as_stored
from kg.shacl.shapes import ShapesGraph

SUITE = Path(__file__).resolve().parents[3] / "shared/corpus/public/w3c-data-shapes/tests"
MF = "<http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#{}>".format
SHT = "<http://www.w3.org/ns/shacl-test#{}>".format
CASES = sorted(
    path.relative_to(SUITE).with_suffix("").as_posix()
    for path in SUITE.rglob("*.ttl")
    if b"sht:Validate" in path.read_bytes()
)

# Each declares a constraint component of its own.
BY_FALLBACK = {
    "sparql/component/nodeValidator-001",
    "sparql/component/optional-001",
    "sparql/component/propertyValidator-select-001",
    "sparql/component/validator-001",
    "sparql/pre-binding/unsupported-sparql-006",
}
REFUSED = {
    "sparql/pre-binding/shapesGraph-001": "$shapesGraph is optional in SHACL, and pySHACL lacks it too",
}
PARAMETERS = [
    pytest.param(name, marks=[pytest.mark.xfail(reason=REFUSED[name], raises=InputError, strict=True)])
    if name in REFUSED
    else name
    for name in CASES
]

pytestmark = pytest.mark.skipif(not CASES, reason="the W3C SHACL suite is not beside the checkout")


class Case:
    def __init__(self, name: str) -> None:
        self.manifest = manifest = ShapesGraph(RdfFile(SUITE / f"{name}.ttl").triples())
        ((_, action),), ((_, self.report),) = manifest.pairs(MF("action")), manifest.pairs(MF("result"))
        self.data, shapes = (_read(manifest.all(action, SHT(part))[0]) for part in ("dataGraph", "shapesGraph"))
        self.engine = Engine(ShapesGraph(shapes))

    def expected(self) -> set[tuple[str | None, ...]]:
        found = set()
        for result in self.manifest.all(self.report, sh("result")):
            parts = ("focusNode", "value", "sourceShape", "sourceConstraintComponent", "resultSeverity")
            path = self.manifest.one(result, sh("resultPath"))
            terms = [self.manifest.one(result, sh(part)) for part in parts]
            found.add(_row(*terms, path and self.manifest.path(result, path)[1]))
        return found

    def in_memory(self) -> list[Outcome]:
        return self.engine.on_memory(MemoryGraph(self.data))[0]

    def in_a_store(self) -> list[Outcome]:
        store = EmbeddedIndex()
        store.bulk_load(to_ntriples(self.data))
        return self.engine.on_store(store)[0]


def _read(iri: str) -> list[tuple[str, str, str]]:
    return list(RdfFile(Path(url2pathname(urlparse(iri[1:-1]).path))).triples())


def _row(*terms: str | None) -> tuple[str | None, ...]:
    forms = as_stored(filter(None, terms))
    return tuple(term and ("_" if term[0] == "_" else forms.get(term, term)) for term in terms)


def _passes(name: str, way: str) -> None:
    case = Case(name)
    if case.report == SHT("Failure"):
        with pytest.raises(KgError if name in BY_FALLBACK else InputError):
            getattr(case, way)()
        return
    outcomes = getattr(case, way)()
    rows = {_row(o.focus, o.value, o.origin.shape, o.origin.component, o.origin.severity, o.path) for o in outcomes}
    assert rows == case.expected()
    assert bool(case.engine.programs()[0].uncompiled) == (name in BY_FALLBACK)


@pytest.mark.parametrize("name", PARAMETERS)
def test_passes_on_files(name: str) -> None:
    _passes(name, "in_memory")


@pytest.mark.parametrize("name", PARAMETERS)
def test_passes_as_sparql_in_a_store(name: str) -> None:
    _passes(name, "in_a_store")

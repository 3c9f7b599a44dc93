"""Ways to look at graphs that tests of exchange share."""

from dataclasses import dataclass
from pathlib import Path

import pyoxigraph as ox

from kg.index.remote.address import Address
from kg.index.remote.connection import Connection
from kg.index.remote.paging import RemoteGraph
from kg.rdf.catalogs import CATALOG_PREFIXES
from kg.rdf.terms import prefix_lines

ESTATE = Path(__file__).parent / "estate.yaml"
CATALOG = Path(__file__).parent / "catalog.ttl"
PREFIXES = f"{prefix_lines(CATALOG_PREFIXES)} @prefix : <urn:x:> .\n"
ODD_NAME = '=größe "表" \\ 🧪 } #'
SYNTAXES = {
    "turtle": ox.RdfFormat.TURTLE,
    "ntriples": ox.RdfFormat.N_TRIPLES,
    "trig": ox.RdfFormat.TRIG,
    "jsonld": ox.RdfFormat.JSON_LD,
}


@dataclass(frozen=True)
class Remote:
    url: str
    graph: str

    @property
    def options(self):
        return "--endpoint", self.url, "--graph", self.graph

    @property
    def store(self):
        return RemoteGraph(Connection(Address(self.url, self.graph)))

    def publish(self, workspace, **options):
        return workspace.publish(self.url, graph=self.graph, **options)

    def view(self, workspace):
        return workspace.at_endpoint(self.url, self.graph)

    def triples(self):
        return {(str(row["s"]), str(row["p"]), str(row["o"])) for row in self.store.select("SELECT * { ?s ?p ?o }")}

    def change(self, verb, triples):
        """INSERT or DELETE, as someone else would."""
        store = self.store
        store.ask("ASK { ?s ?p ?o }")
        store.connection.update(f"{verb} DATA {{ GRAPH <{self.graph}> {{ {triples} }} }}")


def parsed(text, form="turtle"):
    return {(str(s), str(p), str(o)) for s, p, o, _ in ox.parse(text, SYNTAXES[form])}


def triples_of(workspace):
    return parsed(workspace.export("ntriples"), "ntriples")


def edge_between(workspace, source, target):
    [found] = [e.id for e in workspace.edges().edges if (e.source.name, e.target.name) == (source, target)]
    return found


def harvest(store, text, name="claims.ttl", **options):
    path = store.path.parent / name
    path.write_text(text if name.endswith(("json", "jsonld", "rdf")) else PREFIXES + text, encoding="utf-8")
    return store.ingest(path, **options)

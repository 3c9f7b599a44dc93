"""The formats and options of an export, and the writer that each format uses."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict

from kg.errors import KgError
from kg.index import indexing
from kg.model.edgesets import Form
from kg.questions.graph import Graph
from kg.sparql.protocol import Queryable

FORMATS = ("turtle", "ntriples", "trig", "jsonld", "prov", "openlineage")


class ExportOptions(TypedDict, total=False):
    dataset: str | None
    """Only the upstream and downstream of this dataset, to `depth` hops."""
    namespace: str | None
    depth: int | None
    run: str | None
    compact: bool
    """The compact form, in which repeated edges are stated once."""
    closure: bool
    """Add the OWL 2 RL closure, under the profile's alignment and `ontologies`."""
    ontologies: Sequence[str | os.PathLike[str]]
    publisher: str | None
    """Who publishes the catalog, in the format `prov`."""
    note: Callable[[str], None]
    """Called with each thing that the format could not hold, or that DCAT-AP would miss.

    By default the first is a Python warning, and the second is only a comment in the file.
    """


def check(format: str, options: ExportOptions) -> None:
    dataset, run, depth = options.get("dataset"), options.get("run"), options.get("depth")
    if format not in FORMATS:
        raise KgError(f"there is no export format {format!r}. Choose one of: {', '.join(FORMATS)}")
    if dataset is not None and run is not None:
        raise KgError("export the part around a dataset or around a run, and not both")
    if dataset is None and (depth is not None or options.get("namespace") is not None):
        raise KgError("--depth and --namespace belong to the part around a dataset: give --dataset")
    if options.get("ontologies") and not options.get("closure"):
        raise KgError("--ontology gives axioms to the closure: add --closure")
    if (publisher := options.get("publisher")) is not None and not (format == "prov" and publisher.strip()):
        raise KgError("--publisher names who publishes the DCAT catalog: give a name, and --format prov")
    if options.get("closure") and format == "openlineage":
        raise KgError("OpenLineage events cannot hold a closure: choose an RDF format")
    if options.get("compact") and (format in ("prov", "openlineage") or is_partial(options)):
        raise KgError("--compact is a form of the whole graph in RDF: leave out --dataset, --run, prov and openlineage")


def form_read(format: str, options: ExportOptions) -> Form:
    if format == "openlineage" and not is_partial(options):
        return Form.EITHER
    return Form.COMPACT if options.get("compact") else Form.FULL


def is_partial(options: ExportOptions) -> bool:
    return options.get("dataset") is not None or options.get("run") is not None


def write(store: Queryable, format: str, options: ExportOptions) -> Iterator[str]:
    from kg.exports import openlineage, prov, rdf

    ontologies = [Path(path) for path in options.get("ontologies", ())] if options.get("closure") else None
    writers: dict[str, Callable[[Queryable], Iterator[str]]] = {
        "turtle": rdf.turtle,
        "ntriples": rdf.ntriples,
        "trig": rdf.trig,
        "jsonld": rdf.jsonld,
        "prov": lambda store: prov.prov(store, options.get("publisher"), options.get("note"), ontologies),
        "openlineage": lambda store: openlineage.events(store, options.get("note", warnings.warn)),
    }
    with ExitStack() as stack:
        if is_partial(options):
            store = stack.enter_context(indexing.temporary(_records_around(Graph(store), options)))
        if ontologies is not None and format != "prov":
            from kg.exports.closure import closed

            store = closed(store, ontologies)
        if is_partial(options) and format not in ("jsonld", "openlineage"):
            yield "# A part of a larger graph. What is not here may still be known.\n"
        yield from writers[format](store)


def _records_around(graph: Graph, options: ExportOptions) -> Iterator[str]:
    from kg.exports import part

    if (name := options.get("dataset")) is not None:
        return part.around_dataset(graph, graph.dataset(name, options.get("namespace")), options.get("depth"))
    return part.around_run(graph, options.get("run") or "")

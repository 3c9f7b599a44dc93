"""Counts what a call reads, so that no test of cost depends on a clock."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

from kg.index import fetching
from kg.index.embedded import EmbeddedIndex
from kg.journal import documents
from kg.rdf.decoding import RECORD_CLASSES
from tests.support import pairs

_CLAIMS = {"Run", "Task", "Attempt", "StateReport", "Manifest", "Supplement", "InputBinding", "DeclaredOutput", "Write"}
_CLAIMS |= {"Materialization", "PossibleWrite", "CaptureGap", "Description", "Component", "ExpectedDerivation"}


@contextmanager
def counting():
    """Gives a Counter of the `rows` that the index returns, and the `documents` that the journal does."""
    counts, thaw = Counter(), documents.thaw

    def counted(owner, name):
        read = getattr(owner, name)

        def rows(*arguments):
            for row in read(*arguments):
                counts["rows"] += 1
                yield row

        return patch.object(owner, name, rows)

    def counted_thaw(*row):
        counts["documents"] += 1
        return thaw(*row)

    with counted(EmbeddedIndex, "select"), counted(fetching, "_about"), patch.object(documents, "thaw", counted_thaw):
        yield counts


def rows_read(ask, store):
    with counting() as counts:
        ask(store)
    return counts["rows"]


def live_records(workspace):
    """All that a store now claims. An edge goes without its id, which tells whether it was once withdrawn."""
    with workspace._graph() as graph:
        kinds = (kind for kind in RECORD_CLASSES.values() if kind.__name__ in _CLAIMS)
        records = {record.iri: record for kind in kinds for record in graph.all(kind)}
        datasets = graph.datasets()
    edges = pairs(workspace.edges().edges, "mode", "subtype", "capture_method", "occurred_at")
    return records, datasets, edges

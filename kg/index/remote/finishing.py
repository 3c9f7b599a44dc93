"""The last steps of a query, done here on rows that a server gave in pages: ORDER BY and CONSTRUCT."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import pyoxigraph as ox

from kg.errors import QueryError
from kg.index.querylib import parts
from kg.index.remote.replies import Solution
from kg.sparql.clauses import Clauses
from kg.sparql.lexer import variables

# VALUES cannot hold a blank node, so one passes through it as an IRI.
_BLANK = "urn:lineage-kg:blank:"
_ROWS_PER_TEMPLATE = 5000
_UNORDERED = (
    "the server cuts this result, and its pages can be put in order only by variables that the query selects. "
    "Select what it is ordered by, or leave out ORDER BY."
)


def _table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def text(value: Any) -> str:
        return "UNDEF" if value is None else f"<{_BLANK}{value.value}>" if type(value) is ox.BlankNode else str(value)

    body = "\n".join(f"({' '.join(map(text, row))})" for row in rows)
    return f"VALUES ({' '.join(f'?{name}' for name in names)}) {{ {body} }}"


def ordered(query: Clauses, names: Sequence[str], rows: Iterable[Solution]) -> list[Solution]:
    keys, place = variables(query.order), "lineage_kg_place"
    if not keys or not set(keys) <= set(names):
        raise QueryError(_UNORDERED)
    listed = list(rows)
    table = _table([*keys, place], ([*(row[key] for key in keys), number] for number, row in enumerate(listed)))
    try:
        places = ox.Store().query(f"{query.prologue} SELECT ?{place} {{ {table} }} {query.order}")
    except SyntaxError:
        raise QueryError(_UNORDERED) from None
    return [listed[int(row[place].value)] for row in cast(ox.QuerySolutions, places)]


def constructed(query: Clauses, names: Sequence[str], rows: Iterable[Solution]) -> Iterator[ox.Triple]:
    def restored(node: Any) -> Any:
        is_blank = type(node) is ox.NamedNode and node.value.startswith(_BLANK)
        return ox.BlankNode(node.value.removeprefix(_BLANK)) if is_blank else node

    seen = set()
    for part in parts(rows, _ROWS_PER_TEMPLATE):
        table = _table(names, ([row[name] for name in names] for row in part))
        for s, p, o in cast(
            ox.QueryTriples, ox.Store().query(f"{query.prologue} CONSTRUCT {query.head} {{ {table} }}")
        ):
            triple = ox.Triple(restored(s), p, restored(o))
            if triple not in seen:
                seen.add(triple)
                yield triple


def named(query: Clauses) -> list[Any]:
    """The IRIs that a DESCRIBE lists."""
    iris = " ".join(item for item in query.head.replace(">", "> ").split() if item[0] not in "?$*")
    rows = ox.Store().query(f"{query.prologue} SELECT ?iri {{ VALUES ?iri {{ {iris} }} }}")
    return [row["iri"] for row in cast(ox.QuerySolutions, rows)]

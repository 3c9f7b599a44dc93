"""A graph in any SPARQL 1.1 store. A result is whole, or else an error: a cut one is never an answer."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import pyoxigraph as ox

from kg.errors import QueryError, StoreError
from kg.index import querylib
from kg.index.remote import finishing
from kg.index.remote.address import shown
from kg.index.remote.connection import Connection
from kg.index.remote.replies import Results, Solution
from kg.sparql.clauses import Clauses, split
from kg.sparql.lexer import keywords, nests_exists, variables
from kg.sparql.protocol import UnreliableQueryError

_KEYS = 16**8
"""Rows are paged by the first eight digits of a hash of their values, which needs no order and no OFFSET."""
_COUNT = "lineage_kg_rows"
_UNREPEATABLE = {"RAND", "UUID", "STRUUID", "NOW", "BNODE"}


class RemoteGraph:
    def __init__(self, connection: Connection, graph: str | None = None) -> None:
        self.connection, self.address = connection, connection.address
        self._graph = graph or self.address.graph
        self._longest = 1
        """The most rows in one reply so far. A shorter reply cannot have met a limit on rows."""

    def select(self, query: str) -> Iterable[Solution]:
        return self._select(self._split(query))

    def ask(self, query: str) -> bool:
        parts = self._split(query)
        text = f"{parts.prologue} ASK {parts.pattern} {parts.modifiers} {parts.values}"
        answer = self.connection.query(text, self._graph)[0].boolean
        if answer is None:
            raise self._failure("answered an ASK with neither true nor false")
        return answer

    def construct(self, query: str) -> Iterable[ox.Triple]:
        """Virtuoso silently truncates graph results, so rows are fetched and the triples are built here."""
        parts = self._split(query)
        used = variables(parts.pattern + parts.values)
        wanted = [name for name in variables(parts.head) if name in used] if parts.head != "*" else used
        ordering = [name for name in variables(parts.order) if name not in wanted and "GROUP" not in keywords(query)]
        head = " ".join(f"?{name}" for name in wanted + ordering) or f"(1 AS ?{_COUNT})"
        rows = self._select(replace(parts, form="SELECT", head="*" if parts.head == "*" else head))
        if parts.form == "CONSTRUCT":
            return finishing.constructed(parts, wanted, rows)
        named = {row[name] for row in rows for name in wanted} | set(finishing.named(parts))
        return self._described(sorted(str(node) for node in named if isinstance(node, ox.NamedNode)))

    def _described(self, subjects: list[str]) -> Iterator[ox.Triple]:
        for part in querylib.parts(subjects):
            for row in self.select(f"SELECT ?s ?p ?o {{ VALUES ?s {{ {' '.join(part)} }} ?s ?p ?o }}"):
                yield ox.Triple(row["s"], row["p"], row["o"])

    def _select(self, parts: Clauses) -> Iterable[Solution]:
        # REDUCED leaves the number of rows open, so it could not be checked.
        select = f"SELECT {re.sub(r'(?i)^REDUCED', 'DISTINCT', parts.head)} WHERE {parts.pattern}"
        longest = self._longest
        results, capped = self._fetch(f"{parts.prologue} {select} {parts.modifiers} {parts.values}")
        found = len(results.rows)
        if found == parts.limit or not (capped or found >= max(longest, 2)):
            return results.rows
        # Not every server says that it has a limit, so the longest reply yet is compared with a count.
        whole = f"{{ {select} {parts.values} }}"
        total = self._count(parts.prologue, whole)
        if found >= total - parts.offset:
            return results.rows
        if not found or keywords(whole) & _UNREPEATABLE:
            raise self._failure(f"cut a result at {found} rows, and the query gives other rows each time it is run")
        rows: Iterable[Solution] = self._pages(parts.prologue, whole, results, total)
        if parts.order:
            rows = finishing.ordered(parts, results.variables, rows)
        elif parts.limit is not None or parts.offset:
            # Every page is read, since only their sum shows that none was cut.
            rows = list(rows)
        return islice(rows, parts.offset, None if parts.limit is None else parts.offset + parts.limit)

    def _pages(self, prologue: str, whole: str, first: Results, total: int) -> Iterator[Solution]:
        cap, names = len(first.rows), [f"?{name}" for name in first.variables]
        texts = ", ".join(f'COALESCE(STR({name}), "")' for name in names)
        key = f'MD5(CONCAT("", {texts}))'
        pages = total * 5 // (cap * 4) + 1
        pending = [(_KEYS * page // pages, _KEYS * (page + 1) // pages) for page in range(pages)]
        given = 0
        while pending:
            low, high = pending.pop()
            below = f' && {key} < "{high:08x}"' if high < _KEYS else ""
            page = f'{{ {whole} FILTER ({key} >= "{low:08x}"{below}) }}'
            rows = self._page(prologue, names, page, cap)
            if rows is None:
                if high - low < 2 or len(pending) > pages + 32:
                    raise self._failure(f"cuts results at {cap} rows, and this one cannot be paged")
                pending += [(low, (low + high) // 2), ((low + high) // 2, high)]
                continue
            if any(isinstance(value, ox.BlankNode) for row in rows for value in row.values()):
                raise self._failure(f"cuts results at {cap} rows, and blank nodes cannot be matched across pages")
            given += len(rows)
            if given > total:
                break
            yield from rows
        if given != total:
            raise self._failure(f"counted {total} rows and gave {given}. Its data is changing, or it cuts results.")

    def _page(self, prologue: str, names: list[str], page: str, cap: int) -> list[Solution] | None:
        """The page's rows, or None if they do not fit in one reply."""
        listed = " ".join(names)
        rows = self._fetch(f"{prologue} SELECT {listed} {page}")[0].rows
        if len(rows) < cap:
            return rows
        if len({frozenset(row.items()) for row in rows}) * 2 > len(rows):
            return None
        # Equal rows have one key, however narrow the page. They are counted instead.
        rows = self._fetch(f"{prologue} SELECT {listed} (COUNT(*) AS ?{_COUNT}) {page} GROUP BY {listed}")[0].rows
        return [row for row in rows for _ in range(self._number(row.pop(_COUNT, None)))] if len(rows) < cap else None

    def _count(self, prologue: str, whole: str) -> int:
        rows = self._fetch(f"{prologue} SELECT (COUNT(*) AS ?{_COUNT}) {{ {whole} }}")[0].rows
        return self._number(rows[0][_COUNT] if len(rows) == 1 else None)

    def _number(self, value: object) -> int:
        if not (isinstance(value, ox.Literal) and value.value.isdecimal()):
            raise self._failure("did not count the rows of a result, so it cannot be known to be whole")
        return int(value.value)

    def _fetch(self, query: str) -> tuple[Results, bool]:
        results, capped = self.connection.query(query, self._graph)
        if results.boolean is not None:
            raise self._failure("answered a SELECT with true or false")
        self._longest = max(self._longest, len(results.rows))
        return results, capped

    def _failure(self, problem: str) -> StoreError:
        return self.connection.transport.failure(self.address.endpoint, problem)

    def _split(self, query: str) -> Clauses:
        try:
            parts = split(query)
        except (ValueError, IndexError) as error:
            raise QueryError(f"the query cannot be sent: {error}") from None
        if nests_exists(query) and self._misreads_nested_exists:
            raise UnreliableQueryError(
                f"the query has an EXISTS within another, which the server at {shown(self.address.endpoint)} "
                "evaluates wrongly. Ask the store that published the graph, or write the query with MINUS."
            )
        return parts

    @cached_property
    def _misreads_nested_exists(self) -> bool:
        """Blazegraph does, and does not name itself, so the server is tried."""
        return bool(self._fetch(querylib.text("remote/nested-exists"))[0].rows)

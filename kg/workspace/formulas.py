"""Joins an edge in the graph to its SQL, which only the journal's documents hold."""

from functools import lru_cache

from kg.journal.documents import Documents
from kg.journal.log import Log
from kg.model.assertions import LineageAssertion, Tombstone
from kg.model.codes import CaptureMethod
from kg.questions.answers import Edge
from kg.questions.formulas import Expression, Formula
from kg.questions.graph import Graph
from kg.sources.code import Code, code_behind
from kg.sql.excerpts import Wanted, excerpt, is_named_in, with_blanks_shown

_FROM_SQL = (CaptureMethod.PARSED, CaptureMethod.OBSERVED)


class Formulas:
    def __init__(self, graph: Graph, log: Log | None) -> None:
        """`log` is None at an endpoint."""
        self._graph = graph
        self._document = lru_cache(maxsize=16)(Documents(log).get) if log else None
        self._erased = {graph.preferred(stone.target_dataset) for stone in graph.all(Tombstone)}

    def of(self, shown: Edge) -> Formula | None:
        """An edge between whole datasets has no expression to miss, so it gets only the file and the routines."""
        formula = self._of(shown)
        if shown.source.column is not None:
            return formula
        return Formula(file=formula.file, routines=formula.routines) if formula.file or formula.routines else None

    def _of(self, shown: Edge) -> Formula:
        edge = self._graph.records.one(LineageAssertion, shown.id)
        if edge is None or edge.capture_method not in _FROM_SQL:
            return Formula(missing=f"no SQL is on record for it: the edge is {shown.capture_method}")
        if self._document is None:
            return Formula(missing="an endpoint holds no SQL; ask the store that published it")
        if self._graph.preferred(edge.target.dataset) in self._erased:
            return Formula(missing="an edge into this table was erased, so its SQL is withheld")
        documents = list(filter(None, map(self._document, sorted(edge.cited_digests))))
        found = code_behind(edge, shown.produced_by.task, documents)
        if not found:
            return Formula(missing="the SQL that ran is not on record")
        routines = tuple(str(code.routine) for code in found if code.routine)
        if edge.source.field_name is None:
            return Formula((), found[0].file, routines)
        wanted = Wanted(edge.target.dataset.name, edge.target.field_name, edge.source.field_name, edge.subtype)
        return _cut(found, wanted, routines)


def _shown(code: Code, sql: str, within: str | None = None) -> Expression:
    place = " of ".join(str(part) for part in (within, code.routine) if part)
    return Expression(with_blanks_shown(sql, code.dialect, numbers=code.is_logged), place or None)


def _cut(found: list[Code], wanted: Wanted, routines: tuple[str, ...]) -> Formula:
    expressions, files, is_statement = [], [], False
    for code in found:
        is_body = code.routine is not None
        if cut := excerpt(code.sql, code.dialect, wanted, query_is_target=code.query_is_target, is_body=is_body):
            expressions += [_shown(code, quote.text, quote.within) for quote in cut.quotes]
            files.append(code.file)
            is_statement |= cut.is_statement
    if not expressions:
        # A function or a trigger can bring in a column that no statement on the target names.
        naming = [code for code in found if code.routine and is_named_in(code.sql, wanted.source_column)]
        expressions = [_shown(code, code.sql) for code in naming]
        files, is_statement = [code.file for code in naming], bool(naming)
    missing = None if expressions else "the SQL is on record, but no part of it could be tied to this edge"
    file = ", ".join(dict.fromkeys(filter(None, files or [found[0].file]))) or None
    return Formula(tuple(dict.fromkeys(expressions)), file, routines, is_statement, missing)

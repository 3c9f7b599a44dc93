"""Checks on a whole store, in place.

Most parts of most checks hold nowhere: no edge has two sources, no dataset has partitions. Each part is asked
about once, for all the checks that share it, and what holds nowhere is struck out before a query is written.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from kg.shacl import formulas as f
from kg.shacl import paths
from kg.shacl.checks import Check, Outcome
from kg.shacl.formulas import FALSE, And, AtLeast, Formula, Not, Or
from kg.shacl.queries import any_node_query, check_query
from kg.shacl.scratch import solution_hit
from kg.sparql.protocol import Queryable


class Survey:
    def __init__(self, store: Queryable) -> None:
        self._store = store
        self.pruned = cache(self._prune)

    def outcomes(self, check: Check) -> Iterator[Outcome]:
        focus = self.pruned(check.focus)
        if focus is FALSE or self.pruned(check.failure) is FALSE:
            return
        query = check_query(replace(check, focus=focus, fault=self.pruned(check.fault)))
        variables = check.variables
        yield from (check.outcome(solution_hit(row, variables)) for row in self._store.select(query))

    def _prune(self, formula: Formula) -> Formula:
        """A formula that means the same in this store."""
        match formula:
            case Not(body):
                return f.negation(self.pruned(body))
            case And(parts):
                if any(self.pruned(part) is FALSE for part in parts):
                    return FALSE
                return f.all_of(map(self.pruned, parts))
            case Or(parts):
                return f.any_of(map(self.pruned, parts))
            case AtLeast(count, path, body):
                formula = f.at_least(count, path, self.pruned(body))
                # A path that may stay put can hold of a node that is in no triple.
                if formula is not FALSE and not paths.split(path)[0] and not self._store.ask(any_node_query(formula)):
                    return FALSE
        return formula

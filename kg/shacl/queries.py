"""Checks as SPARQL 1.1 queries, each for all focus nodes at once.

A query starts from the triples that could be at fault, and returns only failures, so a store that conforms
sends back nothing.
"""

from itertools import count

from kg.shacl import formulas as f
from kg.shacl import paths
from kg.shacl.checks import Check
from kg.shacl.formulas import Formula
from kg.shacl.literals import datatype_expression, term_expression
from kg.shacl.paths import Path

THIS = "?this"
_LONGEST_FILTER = 16
"""A longer list of terms is joined as a table, since a filter tries them one by one."""


def check_query(check: Check) -> str:
    """Its solutions bind ?this, and ?value and ?path where the results have them."""
    writer = _Writer()
    focus, fault = check.focus, check.fault
    if check.select:
        return writer.select(check.select, focus)
    if check.offence:
        variables, pattern = writer.offences(check.offence, THIS, focus)
        projection = " ".join(f"({variable} AS ?{name})" for name, variable in variables.items())
        rows = f"SELECT DISTINCT {THIS} {' '.join(variables.values())} {{ {pattern} }}"
        return f"SELECT {THIS} {projection} {{ {{ {rows} }} {writer.among(focus, THIS)} }}"
    if check.each is None or check.each == paths.SELF:
        value = "" if check.each is None else f"({THIS} AS ?value)"
        pattern = writer.nodes(fault, THIS, focus)
        # Without a part that lists nodes, the pattern starts from the focus nodes as it is.
        if any(map(_lists_nodes, f.conjuncts(fault))):
            pattern = f"{{ SELECT DISTINCT {THIS} {{ {pattern} }} }} {writer.among(focus, THIS)}"
        return f"SELECT {THIS} {value} {{ {pattern} }}"
    rows = f"SELECT DISTINCT {THIS} ?value {{ {writer.values(THIS, check.each, '?value', fault, focus)} }}"
    return f"SELECT {THIS} ?value {{ {{ {rows} }} {writer.among(focus, THIS)} }}"


def any_node_query(formula: Formula) -> str:
    """Whether the formula holds anywhere. For one whose nodes can be listed, such as a target."""
    return f"ASK {{ {_Writer().nodes(formula, THIS, f.TRUE)} }}"


class _Writer:
    """`within` is always a formula whose nodes can be listed. A pattern must be right about those nodes,
    and may be wrong about others. That is what lets a negation be written without listing every node."""

    def __init__(self) -> None:
        self._numbers = count()

    def nodes(self, formula: Formula, node: str, within: Formula) -> str:
        """A pattern that binds the variable to the nodes of which the formula holds."""
        if isinstance(formula, f.Or) and not _is_filter(formula):
            return " UNION ".join(f"{{ {self.nodes(part, node, within)} }}" for part in formula.parts)
        parts = f.conjuncts(formula)
        lead = next((part for part in parts if _lists_nodes(part)), None)
        rest = f.all_of(part for part in parts if part is not lead)
        if formula is f.FALSE:
            return f"VALUES {node} {{ }}"
        start = self.nodes(within, node, f.FALSE) if lead is None else self._start(lead, node, within)
        if rest is f.TRUE:
            return start
        return f"{{ SELECT DISTINCT {node} {{ {start} }} }} {self._narrow(rest, node, within)}"

    def among(self, focus: Formula, node: str) -> str:
        return f"{{ SELECT DISTINCT {node} {{ {self.nodes(focus, node, f.FALSE)} }} }}"

    def values(self, node: str, path: Path, value: str, body: Formula, within: Formula) -> str:
        """A pattern for each node with each of its values of which the body holds."""
        stays, moves = paths.split(path)
        options = []
        if stays:
            options.append(f"{{ {self.nodes(f.all_of([within, body]), node, within)} }} BIND ({node} AS {value})")
        if moves is not None:
            reached = f.some(paths.inverse(moves), within)
            options.append(f"{node} {paths.to_sparql(moves)} {value} . {self._narrow(body, value, reached)}")
        return options[0] if options and not stays else " UNION ".join(f"{{ {o} }}" for o in options)

    def offences(self, formula: f.Offence, node: str, within: Formula) -> tuple[dict[str, str], str]:
        """The variables that tell one result from another, and the pattern."""
        value, other = self._variable(), self._variable()
        match formula:
            case f.Stray(allowed):
                others = self._narrow(f.negation(f.one_of(allowed)), other, within)
                pattern = f"{self.among(within, node)} {node} {other} {value} . {others}"
                return {"value": value, "path": other}, pattern
            case f.SharedLanguage(path):
                both = " ".join(f"{{ {self.values(node, path, v, f.TRUE, within)} }}" for v in (value, other))
                tag, same = self._variable(), f"LCASE(LANG({other}))"
                test = f'{tag} != "" && {tag} = {same} && !sameTerm({value}, {other})'
                return {"language": tag}, f"{both} BIND (LCASE(LANG({value})) AS {tag}) FILTER ({test})"
            case f.Pair(relation, path, step):
                own = f"{{ {self.values(node, path, value, f.TRUE, within)} }}"
                theirs = f"{{ {node} {step.predicate} {value} }}"
                if relation == "equals":
                    return {"value": value}, f"{{ {own} MINUS {theirs} }} UNION {{ {theirs} MINUS {own} }}"
                if relation == "disjoint":
                    return {"value": value}, f"{own} {theirs}"
                test = f"COALESCE(isLiteral({value}) && {value} {relation} {other}, false)"
                pattern = f"{own} {node} {step.predicate} {other} FILTER (!{test})"
                return {"value": value, "other": other}, pattern
        raise AssertionError(formula)

    def select(self, formula: f.Select, within: Formula) -> str:
        return f" {self.among(within, THIS)} ".join(formula.pieces)

    def _start(self, formula: Formula, node: str, within: Formula) -> str:
        match formula:
            case f.OneOf(terms):
                return f"VALUES {node} {{ {' '.join(sorted(terms))} }}"
            case f.AtLeast(1, path, f.OneOf(terms)) if len(terms) <= _LONGEST_FILTER:
                options = [f"{node} {paths.to_sparql(path)} {term} ." for term in sorted(terms)]
                return options[0] if len(options) == 1 else " UNION ".join(f"{{ {o} }}" for o in options)
            case f.AtLeast(1, path, body):
                return self.values(node, path, self._variable(), body, within)
            case f.AtLeast(least, path, body):
                value = self._variable()
                pattern = self.values(node, path, value, body, within)
                enough = f"COUNT(DISTINCT {value}) >= {least}"
                return f"{{ SELECT {node} {{ {pattern} }} GROUP BY {node} HAVING ({enough}) }}"
            case f.Select():
                inner = self.select(formula, within)
                return f"{{ SELECT {THIS if node == THIS else f'({THIS} AS {node})'} {{ {{ {inner} }} }} }}"
            case f.Offence():
                return self.offences(formula, node, within)[1]
        return self.nodes(formula, node, within)

    def _narrow(self, formula: Formula, node: str, within: Formula) -> str:
        """SPARQL to append to a pattern that binds the variable. It keeps the nodes that satisfy the formula."""
        joins, exclusions = [], []
        for part in f.conjuncts(formula):
            if _is_filter(part):
                exclusions.append(f"FILTER ({self._expression(part, node)})")
            elif isinstance(part, f.Not):
                exclusions.append(f"MINUS {{ {self.nodes(part.body, node, within)} }}")
            else:
                joins.append(f"{{ SELECT DISTINCT {node} {{ {self.nodes(part, node, within)} }} }}")
        return " ".join(joins + exclusions)

    def _expression(self, formula: Formula, node: str) -> str:
        """For a formula about the term alone. It never raises an error, so it can be negated."""
        match formula:
            case f.Not(body):
                return f"(!{self._expression(body, node)})"
            case f.And(parts) if parts:
                return f"({' && '.join(self._expression(part, node) for part in parts)})"
            case f.Or(parts) if parts:
                return f"({' || '.join(self._expression(part, node) for part in parts)})"
            case f.OneOf(terms) if all(term[0] == "<" for term in terms):
                # Virtuoso gets sameTerm wrong. For IRIs, IN means the same.
                return f"({node} IN ({', '.join(sorted(terms))}))"
            case f.OneOf(terms):
                return f"({' || '.join(term_expression(term, node) for term in sorted(terms))})"
            case f.Kind(kind):
                return f"is{kind}({node})"
            case f.Datatype(datatype):
                return datatype_expression(datatype, node)
            case f.Test(before, operand, after):
                subject = f"STR({node})" if operand == "text" else node
                return f"COALESCE(!isBlank({node}) && {before}{subject}{after}, false)"
        return "true" if formula is f.TRUE else "false"

    def _variable(self) -> str:
        return f"?v{next(self._numbers)}"


def _lists_nodes(formula: Formula) -> bool:
    return isinstance(formula, f.OneOf) or not (_is_filter(formula) or isinstance(formula, f.Not))


def _is_filter(formula: Formula) -> bool:
    match formula:
        case f.OneOf(terms):
            return len(terms) <= _LONGEST_FILTER
        case f.Not(body):
            return _is_filter(body)
        case f.And(parts) | f.Or(parts):
            return all(map(_is_filter, parts))
    return not formula.steps

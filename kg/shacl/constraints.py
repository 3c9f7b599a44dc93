"""SPARQL constraints: from a query for one focus node to a query for all of them.

SHACL binds $this before the query runs. Joining every group that mentions $this with the focus nodes gives
the same solutions in one go, provided that nothing, such as LIMIT, treats the solutions as a whole.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import pyoxigraph as ox

from kg.rdf.terms import PREFIXES, term
from kg.shacl import existence, formulas, paths
from kg.shacl.checks import sh
from kg.shacl.formulas import Select, Witness
from kg.shacl.literals import text_of
from kg.shacl.paths import Chain, Path, Step
from kg.shacl.shapes import ShapesGraph, UnsupportedError
from kg.sparql.lexer import Token, substitute, tokenize, without_prefixes

_THIS = "?this"
_FOR_ONE_NODE = {"LIMIT", "OFFSET", "GRAPH", "BASE", "?currentShape"}
# pySHACL knows these without a declaration, and shapes written for it rely on that.
_KNOWN_PREFIXES = {prefix: PREFIXES[prefix] for prefix in ("rdf", "rdfs", "owl", "xsd")}


def read_select(shapes: ShapesGraph, constraint: str, path: Path | None) -> Select:
    written = shapes.one(constraint, sh("select"))
    if written is None:
        raise shapes.ill_formed(constraint, "has a SPARQL constraint without sh:select")
    query = _full_query(shapes, constraint, written, path)
    _refuse(shapes, constraint, query, "SERVICE", "FROM", "MINUS", "VALUES")
    words = [token.word for token in tokenize(query)]
    if "SELECT" not in words or not all(_projections_keep_this(words)):
        raise shapes.ill_formed(constraint, "has a query in which a SELECT does not return $this")
    if ("AS", _THIS) in pairwise(words):
        raise shapes.ill_formed(constraint, "has a query that assigns to $this")
    if "?shapesGraph" in words:
        raise shapes.ill_formed(constraint, "has a query that uses $shapesGraph, which neither engine offers")
    if found := _FOR_ONE_NODE.intersection(words):
        raise UnsupportedError(f"its query uses {min(found)}")
    plain = without_prefixes(query)
    query = existence.restate(plain)
    cuts = [0, *sorted(_group_starts(tokenize(query))), len(query)]
    pieces = tuple(query[start:end] for start, end in pairwise(cuts))
    try:
        ox.Store().query(" VALUES ?this { <a:a> } ".join(pieces))
    except (SyntaxError, RuntimeError) as error:
        raise UnsupportedError(f"Oxigraph cannot run its query: {error}") from error
    scopes = [shapes.path(constraint, node)[0] for node in shapes.all(constraint, term("lin:scope"))]
    scope = paths.choice(*scopes) if scopes else None
    return formulas.select(pieces, scope, _witness(shapes, constraint, scopes), existence.as_join(plain))


def refuse_requests(shapes: ShapesGraph) -> None:
    """No query may reach the network, whichever engine runs it."""
    for form in ("select", "ask", "construct"):
        for owner, written in shapes.pairs(sh(form)):
            _refuse(shapes, owner, _full_query(shapes, owner, written, Step("<a:a>")), "SERVICE", "FROM")


def _full_query(shapes: ShapesGraph, owner: str, written: str, path: Path | None) -> str:
    query = shapes.scalar(owner, "its query", written, "xsd:string")
    if path is not None:
        query = substitute(query, "?PATH", paths.to_sparql(path))
    declared: dict[str, str] = {}
    sources = list(shapes.all(owner, sh("prefixes")))
    for source in sources:
        sources += [more for more in shapes.all(source, term("owl:imports")) if more not in sources]
        for declaration in shapes.all(source, sh("declare")):
            prefix, namespace = (shapes.one(declaration, sh(part)) for part in ("prefix", "namespace"))
            if prefix is None or namespace is None:
                raise shapes.ill_formed(source, "has a declaration without sh:prefix or sh:namespace")
            if declared.setdefault(text_of(prefix), text_of(namespace)) != text_of(namespace):
                raise shapes.ill_formed(source, f"declares the prefix {prefix} in two ways")
    lines = [f"PREFIX {prefix}: <{namespace}> " for prefix, namespace in (_KNOWN_PREFIXES | declared).items()]
    return "".join(lines) + query


def _refuse(shapes: ShapesGraph, owner: str, query: str, *keywords: str) -> None:
    """Refuse a query that uses these keywords. Misspelling a word breaks the parse only where it is a keyword."""
    misspelt = re.sub("|".join(keywords), lambda match: f"{match[0][:-1]}q{match[0][-1]}", query, flags=re.I)
    try:
        ox.Store().query(misspelt)
    except SyntaxError as error:
        used = [token.word for token in tokenize(query) if token.word in keywords]
        reason = f"uses {used[0]}, which shapes may not" if used else f"is not SPARQL: {str(error)[:200]}"
        raise shapes.ill_formed(owner, f"has a query that {reason}") from error
    except RuntimeError:
        return  # It parsed, and calls a function that Oxigraph lacks.


def _projections_keep_this(words: list[str]) -> Iterator[bool]:
    starts = [index for index, word in enumerate(words) if word == "SELECT"]
    for start in starts:
        depth, projected = 0, set()
        for word in words[start:]:
            depth += (word == "(") - (word == ")")
            if depth == 0 and word == "{":
                break
            if depth == 0:
                projected.add(word)
        yield _THIS in projected or ("*" in projected and start == starts[0])


def _group_starts(tokens: list[Token]) -> Iterator[int]:
    """Where to insert the focus nodes. Within EXISTS $this is already bound, and MINUS is joined on it."""
    words = [token.word for token in tokens]
    opened: list[tuple[int, bool]] = []
    for index, word in enumerate(words):
        in_exists = bool(opened) and opened[-1][1]
        if word == "{":
            opened.append((index, in_exists or words[index - 1] in ("EXISTS", "MINUS")))
        elif word == "SELECT" and in_exists:
            raise UnsupportedError("its query has a SELECT within EXISTS")
        elif word == "}":
            start, _ = opened.pop()
            is_where = not opened or words[opened[-1][0] + 1] == "SELECT"
            if not in_exists and words[start + 1] != "SELECT" and (is_where or _THIS in words[start:index]):
                yield tokens[start].end


def _witness(shapes: ShapesGraph, constraint: str, scopes: list[Path]) -> Witness | None:
    node = shapes.one(constraint, term("lin:witness"))
    if node is None:
        return None
    parts = [term(f"rdf:{name}") for name in ("predicate", "subject", "object")]
    claim, subject, value = (Step(shapes.iri(constraint, part, shapes.one(node, part))) for part in parts)
    onwards: list[Path] = [subject, value]
    for scope in scopes:
        if isinstance(scope, Chain) and scope.first == subject.reversed():
            onwards.append(scope.rest)
        elif scope != claim:
            raise shapes.ill_formed(constraint, "has a lin:scope that does not lead through its lin:witness")
    return Witness(claim, subject, value, paths.choice(*onwards))

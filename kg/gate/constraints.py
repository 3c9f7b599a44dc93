"""SPARQL constraints: from a query for one focus node to a query for all of them.

SHACL binds $this before the query runs. Joining every group that mentions $this with the focus nodes gives
the same solutions in one go, provided that nothing, such as LIMIT, treats the solutions as a whole.
"""

import re
from collections.abc import Iterator

import pyoxigraph as ox

from kg.gate import formulas, paths
from kg.gate.checks import sh
from kg.gate.formulas import Select, Witness
from kg.gate.literals import text_of
from kg.gate.paths import Chain, Path, Step
from kg.gate.shapes import ShapesGraph, UnsupportedError
from kg.rdf.terms import PREFIXES, term

_TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*"""|\'\'\'(?:[^'\\]|\\.|'(?!\'\'))*\'\'\'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*\''''
    r"""|<[^<>"{}|^`\\\s]*>|\#[^\n\r]*|[?$]\w+|@[\w-]+|(?:\w[\w.-]*)?:(?:[\w:%.-]|\\.)*|\w+|\S""",
    re.DOTALL,
)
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
    query = _without_prefixes(query)
    tokens = list(_tokens(query))
    words = [word for word, _ in tokens]
    if "SELECT" not in words or not all(_projections_keep_this(words)):
        raise shapes.ill_formed(constraint, "has a query in which a SELECT does not return $this")
    if ("AS", _THIS) in zip(words, words[1:], strict=False):
        raise shapes.ill_formed(constraint, "has a query that assigns to $this")
    if "?shapesGraph" in words:
        raise shapes.ill_formed(constraint, "has a query that uses $shapesGraph, which neither engine offers")
    if found := _FOR_ONE_NODE.intersection(words):
        raise UnsupportedError(f"its query uses {min(found)}")
    cuts = [0, *sorted(_group_starts(tokens)), len(query)]
    pieces = tuple(query[start:end] for start, end in zip(cuts, cuts[1:], strict=False))
    try:
        ox.Store().query(" VALUES ?this { <a:a> } ".join(pieces))
    except (SyntaxError, RuntimeError) as error:
        raise UnsupportedError(f"Oxigraph cannot run its query: {error}") from error
    scopes = [shapes.path(constraint, node)[0] for node in shapes.all(constraint, term("lin:scope"))]
    scope = paths.choice(*scopes) if scopes else None
    return formulas.select(pieces, scope, _witness(shapes, constraint, scopes))


def refuse_requests(shapes: ShapesGraph) -> None:
    """No query may reach the network, whichever engine runs it."""
    for form in ("select", "ask", "construct"):
        for owner, written in shapes.pairs(sh(form)):
            _refuse(shapes, owner, _full_query(shapes, owner, written, Step("<a:a>")), "SERVICE", "FROM")


def _full_query(shapes: ShapesGraph, owner: str, written: str, path: Path | None) -> str:
    query = shapes.scalar(owner, "its query", written, "xsd:string")
    if path is not None:
        query = _TOKEN.sub(lambda m: paths.to_sparql(path) if m[0] in ("$PATH", "?PATH") else m[0], query)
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


def _without_prefixes(query: str) -> str:
    """With every IRI written out, so that the query can stand within another."""
    namespaces: dict[str, str] = {}
    pieces, done = [], 0
    matches = (match for match in _TOKEN.finditer(query) if match[0][0] != "#")
    for match in matches:
        prefix, colon, name = match[0].partition(":")
        if match[0].upper() == "PREFIX":
            declared, namespace = next(matches), next(matches)
            namespaces[declared[0][:-1]] = namespace[0][1:-1]
            done = namespace.end()
        elif colon and prefix in namespaces:
            name = re.sub(r"(?<!\\)\.+$", "", name)
            pieces += [query[done : match.start()], f"<{namespaces[prefix]}{name}>".replace("\\", "")]
            done = match.start() + len(prefix) + 1 + len(name)
    return "".join([*pieces, query[done:], "\n"])


def _refuse(shapes: ShapesGraph, owner: str, query: str, *keywords: str) -> None:
    """Let the parser tell keywords from names and text: misspelt, only a keyword breaks the query."""
    misspelt = re.sub("|".join(keywords), lambda match: f"{match[0][:-1]}q{match[0][-1]}", query, flags=re.I)
    try:
        ox.Store().query(misspelt)
    except SyntaxError as error:
        used = [word for word, _ in _tokens(query) if word in keywords]
        reason = f"uses {used[0]}, which shapes may not" if used else f"is not SPARQL: {str(error)[:200]}"
        raise shapes.ill_formed(owner, f"has a query that {reason}") from error
    except RuntimeError:
        return  # It parsed, and calls a function that Oxigraph lacks.


def _tokens(query: str) -> Iterator[tuple[str, int]]:
    """Each token with the place where it ends. Keywords are in capitals, and variables start with `?`."""
    for match in _TOKEN.finditer(query):
        word = match[0]
        if word[0] != "#":
            yield f"?{word[1:]}" if word[0] == "$" else word.upper() if word.isalpha() else word, match.end()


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


def _group_starts(tokens: list[tuple[str, int]]) -> Iterator[int]:
    """Where the focus nodes go. Within EXISTS, $this is already bound."""
    words = [word for word, _ in tokens]
    opened: list[tuple[int, bool]] = []
    for index, word in enumerate(words):
        in_exists = bool(opened) and opened[-1][1]
        if word == "{":
            opened.append((index, in_exists or words[index - 1] == "EXISTS"))
        elif word == "SELECT" and in_exists:
            raise UnsupportedError("its query has a SELECT within EXISTS")
        elif word == "}":
            start, _ = opened.pop()
            is_where = not opened or words[opened[-1][0] + 1] == "SELECT"
            if not in_exists and words[start + 1] != "SELECT" and (is_where or _THIS in words[start:index]):
                yield tokens[start][1]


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

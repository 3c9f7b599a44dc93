"""Which form of the graph a SPARQL query needs."""

from kg.errors import QueryError
from kg.index import querylib
from kg.rdf.terms import term
from kg.sparql.lexer import tokenize, without_prefixes

_SPELLED_OUT = (
    *("lin:LineageAssertion", "lin:source", "lin:target", "lin:Hop", "lin:hop", "prov:Derivation"),
    *("prov:wasDerivedFrom", "prov:wasInfluencedBy", "prov:qualifiedDerivation"),
)
"""In the compact form, these find only the assertions that are not members of a group."""
_ON_EDGES = (
    *("lin:producedBy", "lin:captureMethod", "lin:evidence", "lin:manual", "lin:relation", "lin:Endpoint"),
    *("lin:hopFrom", "lin:hopTo", "lin:hopFromDataset", "lin:hopToDataset", "lin:seen", "lin:latest", "lin:earliest"),
)
"""The other terms by which a query can come upon an assertion, a hop or a pinned column."""


def _among(query: str, names: tuple[str, ...]) -> list[str]:
    used = {word for word, _, _ in tokenize(without_prefixes(query))}
    return [name for name in names if term(name) in used]


def runs_on_compact(query: str, *, asked: bool) -> bool:
    """A query of the library does if it gives the same rows there. Any other does if it is `asked` to."""
    if query not in querylib.library():
        return asked
    needs_full = bool(_among(querylib.text(query), _SPELLED_OUT + _ON_EDGES))
    if asked and needs_full:
        raise QueryError(
            f"the query {query} reads assertions one by one, so it needs the full form: leave out --compact"
        )
    return not needs_full


def compact_warnings(query: str) -> tuple[str, ...]:
    """For a query on the compact form. It must declare its prefixes."""
    if not (names := _among(query, _SPELLED_OUT)):
        return ()
    return (f"The compact form has {', '.join(names)} only for the assertions that are not in a lin:AssertionGroup.",)

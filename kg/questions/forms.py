"""Which form of the graph a SPARQL query needs."""

from kg.errors import QueryError
from kg.index import querylib
from kg.model.edgesets import Form
from kg.rdf.terms import term
from kg.sparql.lexer import tokenize, without_prefixes

_SPELLED_OUT = (
    *("lin:LineageAssertion", "lin:source", "lin:target", "lin:Hop", "lin:hop", "prov:Derivation"),
    *("prov:wasDerivedFrom", "prov:wasInfluencedBy", "prov:qualifiedDerivation"),
)
"""In the compact form, these find only the assertions that are not members of a group."""
_IMPLIED = (
    *("lin:recordedAt", "prov:Activity", "prov:startedAtTime", "prov:endedAtTime"),
    *("lin:StateReport", "lin:about", "lin:reportedBy", "lin:occurredAt", "lin:digest"),
    *("lin:Evidence", "lin:evidence", "lin:RunReport"),
)
"""The compact form leaves these out for attempts, their parts, their reports and their groups."""
_ON_EDGES = (
    *("lin:producedBy", "lin:captureMethod", "lin:evidence", "lin:manual", "lin:relation", "lin:Endpoint"),
    *("lin:hopFrom", "lin:hopTo", "lin:hopFromDataset", "lin:hopToDataset", "lin:seen", "lin:latest", "lin:earliest"),
)
"""The other terms by which a query can come upon an assertion, a hop or a pinned column."""


def _among(query: str, names: tuple[str, ...]) -> list[str]:
    used = {word for word, _, _ in tokenize(without_prefixes(query))}
    return [name for name in names if term(name) in used]


def form_for(query: str, *, compact: bool = False) -> Form:
    """A query of the library, given by its name or its text, takes either form if both give the same rows."""
    name = next((name for name in querylib.library() if query in (name, querylib.text(name))), None)
    if name is None:
        return Form.COMPACT if compact else Form.FULL
    if not _among(querylib.text(name), _SPELLED_OUT + _ON_EDGES):
        return Form.EITHER
    if compact:
        raise QueryError(
            f"the query {name} reads assertions one by one, so it needs the full form: leave out --compact"
        )
    return Form.FULL


def compact_warnings(query: str) -> tuple[str, ...]:
    """For a query on the compact form. It must declare its prefixes."""
    texts = {
        _SPELLED_OUT: "The compact form has {} only for the assertions that are not in a lin:AssertionGroup.",
        _IMPLIED: "The compact form leaves {} implied for many records of a run. Leave out --compact to see them all.",
    }
    return tuple(text.format(", ".join(names)) for terms, text in texts.items() if (names := _among(query, terms)))

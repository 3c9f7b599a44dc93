"""Finds the `lin:` terms of a query that the ontology lacks. Such a term matches nothing, and is no syntax error."""

from kg.questions.graph import near
from kg.rdf.ontology import defined_names
from kg.rdf.terms import LIN
from kg.sparql.lexer import tokenize, without_prefixes

_SUGGESTIONS = 3


def unknown_terms(query: str) -> tuple[str, ...]:
    """A warning for each, in the order of their first use. The query must declare its prefixes."""
    iris = (word for word, _, _ in tokenize(without_prefixes(query)) if word.startswith(f"<{LIN}"))
    names = dict.fromkeys(iri[1:-1].removeprefix(LIN) for iri in iris)
    known = {"", *defined_names("vocabulary.ttl"), *defined_names("codes.ttl")}
    return tuple(_warning(name) for name in names if name not in known)


def _warning(name: str) -> str:
    """A class or a code starts with a capital and a property does not, so terms of the same sort are offered first."""
    terms, codes = defined_names("vocabulary.ttl"), defined_names("codes.ttl")
    capital = name[0].isupper()
    same_sort = [known for known in terms if known[0].isupper() == capital]
    other_case = [known for known in (*terms, *codes) if known.casefold() == name.casefold()]
    # The last word of a name says what a thing is: an Assertion is more like a LineageAssertion than an AssertionGroup.
    similar = sorted(near(name, same_sort, 0.7), key=lambda known: not known.endswith(name))
    alike = [*similar[:2], *other_case, *near(name, codes if capital else (), 0.7)]
    alike.sort(key=lambda known: known not in other_case or known[0].isupper() != capital)
    nearest = [f"lin:{known}" for known in dict.fromkeys(alike or near(name, terms))][:_SUGGESTIONS]
    advice = f"Did you mean {' or '.join(nearest)}?" if nearest else "docs/vocabulary.md lists the terms."
    return f"lin:{name} is not in the vocabulary. {advice}"

"""Makes docs/vocabulary.md from the ontology and the shapes. Run it with `python -m tests.vocabulary.reference`."""

import re
from typing import get_type_hints

from rdflib import RDF, RDFS, SH, SKOS

from kg import resources
from kg.rdf.decoding import RECORD_CLASSES
from kg.rdf.encoding import property_term
from tests.support import ROOT
from tests.vocabulary.profile import LIN, classes, code_lists, domain, example, ontology, properties, range_of, shapes

PAGE = ROOT / "docs" / "vocabulary.md"
# The classes that most queries need. With all of them, the diagram cannot be read.
DRAWN = """DatasetReference Endpoint LineageAssertion Hop StateChange Write Attempt Task Run EvidencedActivity
    InputBinding Materialization Definition Component Manifest Description Tagging Setting""".split()  # noqa: SIM905
# Other classes link to a run by these properties, and the shapes refuse that of these.
NEVER_A_RUN = {
    (LIN.LineageAssertion, LIN.producedBy),
    (LIN.Materialization, LIN.boundTo),
    (LIN.EvidencedActivity, LIN.inRun),
}
HEAD = """\
# Vocabulary

<!-- Made from ontology/ and shapes/ by `python -m tests.vocabulary.reference`. Edit those, and not this page. -->

Every class, property and code of `lin:`, which stands for `urn:lineage-kg:ns#`. [The tutorial](sparql-tutorial.md)
shows how to query them. The tables come from `schema:domainIncludes` and `schema:rangeIncludes`, which entail nothing.
The [rules](rules.md) say what is required. Every record also has `lin:recordedAt`.

The examples refer to each other, and together make one graph that conforms. In them, `:` is any namespace.

## The main classes
"""


def _name(term):
    return term.removeprefix(LIN)


def _short(term):
    return ontology().namespace_manager.normalizeUri(term) if not term.startswith(LIN) else f"lin:{_name(term)}"


def _link(term):
    return f"[{_name(term)}](#{_name(term).lower()})" if term.startswith(LIN) else f"`{_short(term)}`"


def _meaning(term):
    return ontology().value(term, SKOS.definition)


def _values(term, kind):
    """A property that several classes share may take only some of its code lists, and of its classes, on this one."""
    lists, record = code_lists(term), RECORD_CLASSES.get(str(kind))
    for name, hint in get_type_hints(record).items() if record else ():
        if property_term(name) == f"<{term}>":
            lists = {scheme for scheme in lists if _name(scheme).removesuffix("Scheme") in str(hint)} or lists
    ruled_out = {LIN.Run} if (kind, term) in NEVER_A_RUN else set()
    return [*sorted(range_of(term) - {SKOS.Concept} - ruled_out), *sorted(lists)]


def _table(terms, kind=None):
    yield from ("| property | values | meaning |", "|---|---|---|")
    for term in terms:
        yield f"| `{_short(term)}` | {', '.join(map(_link, _values(term, kind)))} | {_meaning(term)} |"


def _diagram():
    links = {}
    for term in properties():
        for start in domain(term):
            for end in _values(term, start):
                if _name(start) in DRAWN and _name(end) in DRAWN:
                    links.setdefault((_name(start), _name(end)), []).append(_name(term))
    yield from ("```mermaid", "classDiagram")
    yield from (f"    {start} --> {end} : {', '.join(names)}" for (start, end), names in sorted(links.items()))
    yield "```"


def _sections():
    """The classes under each heading of vocabulary.ttl, in the file's order."""
    text = (resources.folder("ontology") / "vocabulary.ttl").read_text(encoding="utf-8")
    parts = re.split(r"\n\n\n# ([^:\n]+).*", text)[1:]
    found = {
        title: re.findall(r"^lin:(\w+) a owl:Class", body, re.M)
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }
    return {title: [LIN[name] for name in names] for title, names in found.items() if names}


def _class(kind):
    targeting = shapes().subjects(SH.targetClass, kind)
    rules = sorted({f"`{shapes().value(shape, LIN.rule)}`" for shape in targeting})
    above = [f" A kind of `{_short(parent)}`." for parent in ontology().objects(kind, RDFS.subClassOf)]
    yield from ("", f"### {_name(kind)}", "", f"{_meaning(kind)}{''.join(above)} Rules: {', '.join(rules)}.", "")
    yield from _table((term for term in properties() if kind in domain(term)), kind)
    yield from ("", "```turtle", example(kind), "```")


def _code_list(scheme):
    yield from (
        "",
        f"### {_name(scheme)}",
        "",
        _meaning(scheme),
        "",
        "| code | in JSON and YAML | meaning |",
        "|---|---|---|",
    )
    for code in sorted(ontology().subjects(SKOS.inScheme, scheme)):
        yield f"| `{_short(code)}` | `{ontology().value(code, SKOS.notation)}` | {_meaning(code)} |"


def _lines():
    yield from (HEAD, *_diagram(), "", "| group | classes |", "|---|---|")
    sections = _sections()
    yield from (f"| {title} | {', '.join(map(_link, kinds))} |" for title, kinds in sections.items())
    for title, kinds in sections.items():
        yield from ("", f"## {title}")
        for kind in kinds:
            yield from _class(kind)
    yield from (
        "",
        "## Other properties",
        "",
        "`lin:recordedAt` is on every record. The rest describe codes, properties and shapes.",
        "",
    )
    yield from _table(term for term in properties() if domain(term).isdisjoint(classes()))
    yield from ("", "## Code lists")
    for scheme in sorted(ontology().subjects(RDF.type, SKOS.ConceptScheme)):
        yield from _code_list(scheme)


def text():
    return "".join(f"{line}\n" for line in _lines())


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")

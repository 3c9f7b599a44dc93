"""From authored documents to facts. The result depends on the set of documents alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from kg.model.documents import Document
from kg.sources.authored import KIND, activities, estate, logs
from kg.sources.authored.definitions import add_definition
from kg.sources.authored.documents import ACTIVITIES
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.pins import add_supplement
from kg.sources.authored.runs import add_run
from kg.sources.facts import Facts

_TOGETHER: dict[str, Callable[[Gathered, Sequence[Entry]], None]] = {
    "datasets": estate.add_dataset,
    "boundaries": estate.add_boundary,
    "gaps": estate.add_gap,
    "definitions": add_definition,
    **dict.fromkeys(ACTIVITIES, activities.add_activity),
}
_ALONE: dict[str, Callable[[Gathered, Entry], None]] = {
    "justifications": logs.add_justification,
    "accounts": logs.add_clearance,
    "aliases": estate.add_alias,
    "perimeters": estate.add_perimeter,
    "coverage": estate.add_coverage,
    "supplements": add_supplement,
    "quality": activities.add_quality_result,
    "edges": activities.add_lone_edge,
}


def facts_of(documents: Sequence[Document], context: Sequence[Document]) -> Facts:
    families: dict[str, list[Entry]] = defaultdict(list)
    for document in sorted(documents, key=lambda document: document.digest):
        # A tombstone can leave a document empty.
        if entry := Entry.of(document):
            families[document.keys[0]].append(entry)
    definitions = [Entry.of(d) for d in context if d.kind == KIND and d.body["section"] == "definitions"]
    out = Gathered()
    for family in families.values():
        section = family[0].section
        if section in _TOGETHER:
            _TOGETHER[section](out, family)
        elif section in _ALONE:
            for entry in family:
                _ALONE[section](out, entry)
        else:
            add_run(out, family, definitions)
    return out.facts

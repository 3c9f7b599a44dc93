"""Searches the journal's text for the names of erased columns, so that a tombstone can say where they stay."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kg.journal.documents import freeze, thaw
from kg.journal.log import Action, Log
from kg.model.assertions import LineageAssertion
from kg.model.documents import Document
from kg.model.references import Endpoint
from kg.model.text import some
from kg.questions.answers import Ref
from kg.write.unnaming import last_name

_SHOWN = 3
_CLASS = re.compile(r"#type> <urn:lineage-kg:ns#(\w+)>")
_LITERAL = re.compile(r'".*"')
_LIST = re.compile(r"#(columns|mayHaveLeft)> <([^>]+)>")
_BINDING = re.compile(r"#binding> (.*)")
_AFFECTED = re.compile(r"#(?:affects|renamedFrom)> <([^>]+)>")
_WHERE = {
    "ColumnList": "which a write lists",
    "Write": "which a write sets or drops",
    "PossibleFlow": "which failed work may have read or written",
    "CaptureGap": "which a gap names",
    "StateChange": "which the reason for a decision names",
}


class _Hit(NamedTuple):
    name: str
    kind: str | None
    """The class of a record. None for a document."""
    content: str
    words: str


def remains(
    log: Log, refused: Collection[Document], columns: Collection[Endpoint], edges: Collection[LineageAssertion]
) -> Iterator[str]:
    """One line for each column and kind of place. Past versions count, and so does the same word in another case.

    A namesake in another table is passed over, where the place shows which table it is about.
    """
    hits, tables_of = _search(log, {str(end.field_name) for end in columns})
    set_aside = [_plain(freeze(document)) for document in refused]
    for end in sorted(columns, key=lambda end: str(Ref.of(end))):
        column, table = _word(str(end.field_name)), _word(last_name(end.dataset.name))
        links = [end.dataset.iri, *(e.iri for e in edges if end in (e.source.unpinned(), e.target.unpinned()))]
        places, files = set(), set()
        for name, kind, content, words in (hit for hit in hits if column.search(hit.words)):
            is_named = table.search(words)
            if kind is None:
                if is_named:
                    document = thaw(name, content)
                    files.add(":".join(str(part) for part in (document.source, document.line) if part) or name)
            elif kind == "ColumnList":
                is_its_own = not tables_of[name] or tables_of[name] & {None, end.dataset.iri}
                if is_its_own and column.search(_plain("\n".join(_LITERAL.findall(_BINDING.sub("", content))))):
                    places.add(_WHERE[kind])
                if any(table.search(text) and column.search(text) for text in map(_plain, _BINDING.findall(content))):
                    places.add("which a view's binding lists")
            elif is_named or kind == "PossibleFlow" or any(f"<{iri}>" in content for iri in links):
                places.add(_WHERE.get(kind, f"in a record of the class lin:{kind}"))
        if any(column.search(words) and table.search(words) for words in set_aside):
            places.add("in an event that `kg refused` lists")
        if files:
            places.add(f"in the redacted evidence from {some(sorted(files), _SHOWN)}")
        yield from (f"the name {Ref.of(end)}, {place}" for place in sorted(places))


def _search(log: Log, names: Collection[str]) -> tuple[list[_Hit], dict[str, set[str | None]]]:
    """The entries that have one of the words, and the tables of each column list. None is any table."""
    wanted, hits = _word(*names), []
    tables_of: dict[str, set[str | None]] = defaultdict(set)
    query = "SELECT action, name, plain(name, content) FROM entries WHERE action IN (?, ?) AND content NOT NULL"
    for action, name, content in log.db.execute(query, (Action.ADD.value, Action.DOCUMENT.value)):
        is_record = action == Action.ADD
        for link, listed in _LIST.findall(content) if is_record else ():
            tables_of[listed].update(_AFFECTED.findall(content) if link == "columns" else [None])
        words = _plain("\n".join(_LITERAL.findall(content)) if is_record else content)
        if wanted.search(words):
            kind = next(iter(_CLASS.findall(content)), "Record") if is_record else None
            hits.append(_Hit(name, kind, content, words))
    return hits, tables_of


def _plain(text: str) -> str:
    """Without the escapes of JSON and N-Triples, which may be nested."""
    return re.sub(r"\\+[nrt]?", " ", text).casefold()


def _word(*names: str) -> re.Pattern[str]:
    """Punctuation within a name may have been escaped or doubled, so any run of it matches."""
    parts = (re.findall(r"\w+", _plain(name)) or [re.escape(name)] for name in names)
    return re.compile(r"(?<!\w)(?:" + "|".join(r"\W+".join(words) for words in parts) + r")(?!\w)")

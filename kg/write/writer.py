"""One commit: staged in the journal's transaction, checked by the gate, made durable, and then indexed."""

import math
import secrets
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial

from kg.errors import StoreError
from kg.gate.validator import Validator
from kg.index.derived import Delta
from kg.index.embedded import EmbeddedIndex, Quads, is_damage
from kg.index.indexing import apply_in_bulk, delta_since, mark
from kg.index.members import Members
from kg.journal.documents import Documents, Family
from kg.journal.log import Action, Log
from kg.journal.records import Records
from kg.model.assertions import LineageAssertion
from kg.model.documents import COPY, Derived, Document
from kg.model.edgesets import Grouped
from kg.model.findings import Finding
from kg.model.record import Record, Reference
from kg.rdf.terms import to_ntriples
from kg.sources.openlineage.children import siblings_of_all
from kg.sources.registry import derive
from kg.sparql.protocol import Index
from kg.sql.cache import SqlCache
from kg.storage.session import Session
from kg.storage.undo import UndoLog
from kg.storage.warned import Warned
from kg.write.boundaries import resolve_boundaries
from kg.write.bundles import restate_bundles
from kg.write.revision import Revision

_BULK_TRIPLES = 2000
_LARGE_FAMILY = 20
"""From this many documents on, a family of plain children is marked for `arrivals.py` to derive in parts."""


class OverBudgetError(Exception):
    """The change has grown too large for one commit."""


def team_shapes(log: Log) -> dict[str, str]:
    """The shapes that a team keeps in the store, by name."""
    latest = {name: content for _, name, content in log.entries(Action.SHAPES)}
    return {name: content for name, content in sorted(latest.items()) if content}


class Writer:
    """All the commits of one command. They share an id, by which they can be retracted together."""

    def __init__(self, session: Session, purpose: str = "ingest") -> None:
        self.session, self.log = session, session.log
        self.documents, self.records = Documents(self.log), Records(self.log)
        self.id = f"{purpose}-{secrets.token_hex(5)}"
        self.told_of_clock = False
        self._indexer: ThreadPoolExecutor | None = None
        self._indexing: Future[None] | None = None

    @property
    def index(self) -> Index:
        """The index, after waiting until every commit so far is in it."""
        self._await_index()
        return self.session.index

    def _await_index(self) -> None:
        indexing, self._indexing = self._indexing, None
        if indexing is None or (error := indexing.exception()) is None:
            return
        if isinstance(error, OSError) or not isinstance(error, Exception) or is_damage(error):
            raise error
        # The next commit is being staged by now, and its documents must not take the blame.
        kept = "What was committed is kept, and the index catches up when the store is next used."
        raise StoreError(f"the index could not be updated: {type(error).__name__}. {kept}") from error

    @contextmanager
    def overlapping(self) -> Iterator[None]:
        """Within this, a large commit goes into the index on another core while the next is derived."""
        nested, self.session.ingesting = self.session.ingesting, True
        try:
            with ThreadPoolExecutor(1) as self._indexer:
                yield
                self._await_index()
        finally:
            self._indexer = self._indexing = None
            self.session.ingesting = nested

    def update_index(self, delta: Delta, since: int, erased: bool = False) -> None:
        """Bring the index from a commit up to the one that was just made, and show it to readers."""
        index, head = self.index, self.log.head
        is_large = isinstance(index, EmbeddedIndex) and len(delta.added) > _BULK_TRIPLES

        def update() -> None:
            if is_large and isinstance(index, EmbeddedIndex):
                lists: object = apply_in_bulk(index, delta, mark(head))
            else:
                lists = index.apply(delta.added, delta.removed, mark(head))
            if isinstance(lists, Quads) and self.session.folder and not erased:
                gained, lost = map(to_ntriples, delta.summaries)
                UndoLog(self.session.folder).note(since, head, Quads(gained + lists.gained, lost + lists.lost))
            self.session.publish(head, alone=erased)

        if is_large and self._indexer:
            self._indexing = self._indexer.submit(update)
        else:
            update()

    @cached_property
    def validator(self) -> Validator:
        return Validator(list(team_shapes(self.log).values()))

    @contextmanager
    def judged_by(self, validator: Validator) -> Iterator[Index]:
        """The committed graph, in a form that the validator can judge. Call this outside a change."""
        if not validator.needs_full_form or self.session.remote:
            yield self.index
            return
        with closing(self.session.full_forms()) as copies:
            yield copies.at(self.log.head.seq).index

    @contextmanager
    def change(self) -> Iterator["Change"]:
        """Nothing that is staged lasts unless it is committed."""
        # The index is opened first, so that it catches up with what is committed and not with what is staged.
        self.session.index.position()
        is_judged_apart = self.validator.needs_full_form and not self.session.remote
        with (
            self.judged_by(self.validator) if is_judged_apart else nullcontext() as full_form,
            self.log.transaction() as recorded_at,
            SqlCache(self.session.folder).in_use() as analyses,
        ):
            yield Change(self, recorded_at, analyses, full_form)


class Change:
    def __init__(self, writer: Writer, recorded_at: datetime, analyses: SqlCache, full_form: Index | None) -> None:
        """The gate judges the change in `full_form`, if that is given, and else in the index."""
        self._writer, self._analyses, self.full_form = writer, analyses, full_form
        self._before = writer.log.head
        self._findings: list[Finding] = []
        self._origins: dict[str, tuple[str | None, int | None]] = {}
        self.recorded_at = recorded_at
        self.revision = Revision(writer.records, recorded_at)
        self.family_of: dict[str, str] = {}
        """The name of a family, by the IRIs of its records and by its documents' digests."""
        self.new_documents: set[str] = set()
        self.shared_warnings: list[Finding] = []
        self.erased: set[str] = set()
        """The records whose past content is to be erased."""

    def rederive(self, keys: Iterable[str], budget: float = math.inf) -> None:
        """Derive anew, from all their documents, the families that these keys belong to.

        Raises OverBudgetError if a family is still to come when `budget` records have been written.
        """
        for family in self._writer.documents.families(keys):
            if len(self.revision.written) > budget:
                raise OverBudgetError
            if any(document.kind == COPY for document in family.documents):
                continue
            derived = derive(family.documents, family.context)
            siblings = len(family.documents) >= _LARGE_FAMILY and siblings_of_all(family.documents)
            self.restate(family, siblings or family.name, derived, derived.own)

    def restate(self, family: Family, name: str, derived: Derived, records: Sequence[Record]) -> None:
        """Have the family vouch under this name for these records and its bundles, in place of what it did."""
        before = len(self.revision.written)
        unused = restate_bundles(self._writer.log, self.revision, family, derived.bundles)
        self.revision.restate(name, [*family.keys, *unused], records)
        self.family_of.update((record.iri, name) for record in self.revision.written[before:])
        self.family_of.update((document.digest, name) for document in family.documents)
        if self.full_form or self._writer.session.remote:
            self.family_of.update((iri, name) for found in records if isinstance(found, Grouped) for iri in found.edges)
        self._findings += derived.findings
        self._origins |= derived.origins
        for digest in self.new_documents & derived.origins_in.keys():
            self._origins |= derived.origins_in[digest]

    def attribute(self, document: Document, iris: Collection[str]) -> None:
        """Note that a document brings these records as they are."""
        self.family_of.update(dict.fromkeys([document.digest, *iris], document.keys[0]))
        self._origins.update(dict.fromkeys(iris, (document.source, None)))

    def check(self) -> list[Finding]:
        """Finish staging, and return the findings of the sources and the gate."""
        writer = self._writer
        self.revision.spell_out_linked(partial(Members(writer.index).load, LineageAssertion))
        self.revision.finish()
        resolve_boundaries(writer.index, writer.records, self.revision)
        delta_for = partial(delta_since, log=writer.log, seq=self._before.seq, known=self.revision.written)
        self._delta = delta_for(writer.index, full=bool(writer.session.remote))
        judged = delta_for(self.full_form, full=True) if self.full_form else self._delta
        # The full form also describes the members of groups, which no entry names.
        new = frozenset() if self.full_form or writer.session.remote else writer.log.staged_newcomers
        found = writer.validator.check_write(self.full_form or writer.index, judged.added, judged.removed, new)
        self._gated = found
        references = {record.iri for record in self.revision.written if isinstance(record, Reference)}
        self.shared_warnings = [self.placed(finding) for finding in found if finding.focus in references]
        return self._findings + [self.placed(finding) for finding in found]

    def placed(self, finding: Finding) -> Finding:
        focus = finding.focus or ""
        if focus in self._origins:
            source, line = self._origins[focus]
            return replace(finding, source=source, line=line)
        return finding

    def commit(self) -> None:
        """Call `check` first. If updating the index fails, it catches up when it is next opened."""
        writer = self._writer
        if self.erased:
            writer.records.erase_past(self.erased)
            writer.session.note_erasure()
            self._analyses.discard()
        writer.log.commit(writer.id, self.recorded_at)
        self._analyses.save(self._analyses.unsaved)
        if writer.session.folder and not (self.erased or self.full_form or writer.session.remote):
            Warned(writer.session.folder).note_commit(self._before, writer.log.head, self._gated)
        if writer.log.clock_warning and not writer.told_of_clock:
            print(f"warning: {writer.log.clock_warning}", file=sys.stderr)
            writer.told_of_clock = True
        if self.erased and (writer.session.remote or writer.session.ingesting):
            # A remote index is compared as a whole, and an ingest keeps the lock for its further commits anyway.
            writer.session.rebuild()
        else:
            writer.update_index(self._delta, self._before.seq, bool(self.erased))

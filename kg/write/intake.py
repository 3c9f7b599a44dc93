"""`kg ingest`: commits the input that passes the gate, and reports why the rest did not."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from kg.errors import KgError
from kg.journal.documents import Documents
from kg.journal.log import Action, dump
from kg.model.documents import COPY, LOG_SPAN, Document
from kg.model.findings import Finding, Severity
from kg.model.results import Result
from kg.sources.reading import Reading, Skipped, refusal
from kg.sql.cache import SqlCache
from kg.write.arrivals import derive_arrivals
from kg.write.copies import stage_copy
from kg.write.faults import blame_on_input
from kg.write.spool import Spool, Unit
from kg.write.writer import Change, OverBudgetError, Writer

Progress = Callable[[str, int, int | None], None]
"""Called with a stage, the documents done in it, and their total where that is known."""
_RECORDS_PER_COMMIT = 30_000
"""A small event can give thousands of edges, so a batch's size in bytes does not bound the memory that it needs."""
_NOT_WATCHED = "A part of this log was refused, so its span does not count as watched. Mend that, and ingest it again."


@dataclass(frozen=True)
class Ingestion(Result):
    accepted: int
    duplicates: int
    rejected: int
    findings: tuple[Finding, ...]
    skipped: tuple[str, ...]
    """Files in a folder that are of no known kind."""
    ingest: str | None
    """The id by which all that it brought can be retracted. None if nothing was written."""


@dataclass
class Intake:
    strict: bool = False
    dry_run: bool = False
    progress: Progress = lambda *_: None
    bar: Callable[[Documents, Document], Finding | None] = lambda *_: None
    """Refuses a document that its sender may not add to those that are stored."""
    spool: Spool = field(default_factory=Spool)
    redactions: SqlCache = field(default_factory=lambda: SqlCache(None))
    _accepted: int = 0
    _duplicates: int = 0
    _rejected: int = 0
    _findings: list[Finding] = field(default_factory=list)
    _warnings: list[list[Finding]] = field(default_factory=list)
    """For each commit, the gate's warnings on records that other commits can add to."""
    _unreadable: list[Finding] = field(default_factory=list)
    _refused_files: set[str | None] = field(default_factory=set)
    _skipped: list[str] = field(default_factory=list)
    _written: str | None = None

    def read(self, items: Reading) -> None:
        """Take what the readers give. A warning about a document comes before it, with the same place."""
        warned: set[tuple[str | None, int | None]] = set()
        for item in items:
            if isinstance(item, Skipped):
                self._skipped.append(item.source)
            elif isinstance(item, Finding):
                self._findings.append(item)
                if item.severity is Severity.VIOLATION:
                    self._unreadable.append(item)
                elif self.strict:
                    warned.add((item.source, item.line))
            elif (item.source, item.line) in warned:
                self._rejected += 1
            else:
                self.spool.add(item)
                self.progress("reading", self.spool.size, None)
        self._rejected += len(self._unreadable)
        self._duplicates += self.spool.repeats

    def write(self, writer: Writer) -> None:
        # The received events that another ingest lets in are themselves written here, and let nothing in.
        between_batches = None if writer.session.ingesting else writer.session.between_batches
        done, spans = 0, list[Unit]()
        # A warning can be lifted by a later part of the same input, so a strict ingest is judged as one.
        batches = self.spool.batches(single=self.strict)
        with writer.overlapping():
            for batch in batches:
                if done and between_batches:
                    between_batches(writer)
                fresh = [Unit(tuple(d for d in u.documents if d.digest not in writer.documents)) for u in batch]
                self._duplicates += _count(batch) - _count(fresh)
                fresh = [unit for unit in fresh if unit.documents]
                held = [] if self.strict else [u for u in fresh if u.documents[0].keys[0].startswith(LOG_SPAN)]
                spans += held
                self._land(writer, [unit for unit in fresh if unit not in held])
                done += _count(batch)
                self.progress("validating and storing", done, self.spool.size)
            self._land_spans(writer, spans)
        # A dataset may be read in one commit and first written in the next.
        doubtful = [finding for found in self._warnings[:-1] for finding in found]
        if doubtful and not self.dry_run:
            with writer.judged_by(writer.validator) as graph:
                lifted = writer.validator.lifted(graph, doubtful)
            self._findings = [finding for finding in self._findings if finding not in lifted]

    def _land_spans(self, writer: Writer, spans: list[Unit]) -> None:
        """A log's span counts as watched only when all its writes are stored."""
        whole = [unit for unit in spans if unit.documents[0].source not in self._refused_files]
        for unit in (unit for unit in spans if unit not in whole):
            self._rejected += _count([unit])
            self._findings.append(refusal(_NOT_WATCHED, unit.documents[0].source or "a log"))
        self._land(writer, whole)

    def _land(self, writer: Writer, units: list[Unit]) -> None:
        """Commit the units that the gate lets through."""
        while units:
            with writer.change() as change:
                findings = self._try_to_stage(writer, change, units)
                refusals = [f for f in findings if self.strict or f.severity is Severity.VIOLATION]
                if not refusals:
                    self._commit(writer, change, units)
                    self._accepted += _count(units)
                    self._findings += findings
                    self._warnings.append(change.shared_warnings)
                    return
            blamed = _blame(change, units, refusals)
            if not blamed:
                half = len(units) // 2
                self._land(writer, units[:half])
                units = units[half:]
                continue
            self._rejected += _count(blamed)
            self._refused_files.update(document.source for unit in blamed for document in unit.documents)
            self._findings += [finding for found in blamed.values() for finding in found]
            units = [unit for unit in units if unit not in blamed]

    def _try_to_stage(self, writer: Writer, change: Change, units: list[Unit]) -> list[Finding]:
        """A violation that names no record has the units halved, until the one at fault is alone."""
        try:
            return self._stage(writer, change, units)
        except OverBudgetError:
            return [Finding("over-budget", Severity.VIOLATION, "These documents need more than one commit.")]
        except KgError:
            raise
        except Exception as error:
            first = units[0].documents[0]
            return [replace(blame_on_input(error), source=first.source, line=first.line)]

    def _stage(self, writer: Writer, change: Change, units: list[Unit]) -> list[Finding]:
        documents = [document for unit in units for document in unit.documents]
        if barred := [finding for document in documents if (finding := self.bar(writer.documents, document))]:
            return barred
        for document in documents:
            if document.kind == COPY:
                # A copy's records are entries of their own, and need not be kept twice.
                writer.documents.add(replace(document, body={}), writer.id)
            else:
                writer.documents.add(document, writer.id, self.spool.frozen(document.digest))
        change.new_documents.update(document.digest for document in documents)
        # Authored files may refer to each other, and a strict ingest is judged as one.
        divisible = len(units) > 1 and not self.strict and not any(document.whole for document in documents)
        derive_arrivals(writer, change, documents, _RECORDS_PER_COMMIT if divisible else math.inf)
        copies = (document for document in documents if document.kind == COPY)
        faults = [change.placed(fault) for copy in copies for fault in stage_copy(writer, change, copy)]
        return faults or change.check()

    def _commit(self, writer: Writer, change: Change, units: list[Unit]) -> None:
        if self.dry_run:
            return
        if self._written is None:
            for finding in self._unreadable:
                writer.log.append(Action.SET_ASIDE, writer.id, dump(finding.to_json()))
        change.commit()
        self._written = writer.id
        self.redactions.save_found_in([document.body for unit in units for document in unit.documents])

    def result(self) -> Ingestion:
        findings = tuple(dict.fromkeys(self._findings))
        counts = (self._accepted, self._duplicates, self._rejected)
        return Ingestion(*counts, findings, tuple(self._skipped), self._written)


def _count(units: Iterable[Unit]) -> int:
    return sum(len(unit.documents) for unit in units)


def _blame(change: Change, units: list[Unit], refusals: list[Finding]) -> dict[Unit, list[Finding]]:
    """The units that brought the records at fault. Empty if the fault lies in none of their own records."""
    if len(units) == 1:
        return {units[0]: refusals}
    by_family = {name: unit for unit in units for d in unit.documents if (name := change.family_of.get(d.digest))}
    blamed: dict[Unit, list[Finding]] = {}
    for finding in refusals:
        if unit := by_family.get(change.family_of.get(finding.focus or "", "")):
            blamed.setdefault(unit, []).append(finding)
    return blamed

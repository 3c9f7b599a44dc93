"""Makes a logged write of each version, and gives the version and its effect to the attempt that made it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from kg.model.codes import Effect, EvidenceKind, RunState
from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.model.logs import Watch
from kg.model.references import DatasetReference, Evidence
from kg.model.times import parse_time
from kg.sources.facts import AttemptFacts, Facts
from kg.sources.joining import claim_of, joined
from kg.sources.logged import Sent, Transaction, last_name
from kg.sources.reading import Family, Format, Importer
from kg.sources.tablelogs import KIND, delta, iceberg
from kg.sources.tablelogs.versions import Version
from kg.sources.work import Listing, Work
from kg.sql.warehouse import Change, Unresolved

_EFFECTS = {
    **dict.fromkeys(("replace", "overwrite", "create"), Effect.REPLACE),
    **dict.fromkeys(("update", "remove", "nothing"), Effect.UPDATE),
    "append": Effect.APPEND,
}
_RESTORED = "it brought back the contents of an earlier version, which may have ended since"


class _Entry(NamedTuple):
    table: DatasetReference
    version: Version
    transaction: Transaction

    @property
    def change(self) -> Change:
        return self.transaction.statements[0].changes[0]


def _entries(documents: Sequence[Document]) -> list[_Entry]:
    """In order of time. A version is stored again if its log is read both with and without the one before it."""
    own = sorted((d for d in documents if d.kind == KIND), key=lambda d: (bool(d.body["previous_at"]), d.digest))
    found = {entry.transaction.id: entry for entry in map(_entry, own)}
    return sorted(found.values(), key=lambda e: (e.transaction.ended, len(e.version["version"]), e.version["version"]))


def _entry(document: Document) -> _Entry:
    version = cast(Version, document.body)
    table = DatasetReference(document.body["namespace"], document.body["table"])
    at, did, name = parse_time(version["at"]), version["did"], version["version"]
    change = Change(
        table,
        _EFFECTS.get(did, Effect.UNKNOWN),
        certain=did != "overwrite",
        removes_rows=did == "remove",
        columns=tuple(version["columns"] or ()) or None,
    )
    unresolved = [Unresolved(_RESTORED, table, unread=True)] if did == "restore" else []
    sent = Sent(version["operation"], at, [change], unresolved=unresolved, version=name, rows=version["rows"])
    transaction = Transaction(
        f"{last_name(table.name)}@{name}-{digest_json([table.iri, version['at']])[-12:]}",
        version["account"],
        at,
        at,
        [sent],
        Evidence(EvidenceKind.LOG, f"version {name} in the {version['format']} log of {table.name}", document.digest),
        ids=version["runs"],
        application=version["application"],
        by_spark=version["by_spark"],
        is_upkeep=did in ("nothing", "create"),
    )
    return _Entry(table, version, transaction)


def facts_of(documents: Sequence[Document], _context: Sequence[Document]) -> Facts:
    entries = _entries(documents)
    facts = Facts(logged=[entry.transaction for entry in entries])
    for own in grouped(entries, lambda entry: entry.table).values():
        facts.add(*_watches(own))
    return facts


def _watches(entries: Sequence[_Entry]) -> Iterator[Watch]:
    """A log shows all that happened between two versions that follow each other."""
    watch: Watch | None = None
    for table, version, transaction in entries:
        at = transaction.ended
        since = min(at, parse_time(version["previous_at"] or version["at"]))
        if watch and since <= watch.ended_at:
            watch = replace(watch, ended_at=at)
        else:
            yield from filter(None, [watch])
            watch = Watch(table.namespace, table.name, since, at, (transaction.evidence,))
    yield from filter(None, [watch])


def amend(facts: Facts, family: Family) -> None:
    attempts = {attempt.iri: attempt for run in facts.runs for attempt in run.attempts if attempt.work.end}
    if not attempts or not (entries := _entries([*family.documents, *family.context])):
        return
    makers = joined([entry.transaction for entry in entries], map(claim_of, attempts.values()))
    made = grouped(zip(makers, entries, strict=True), lambda pair: (pair[0].attempt, pair[1].table))
    for attempt in attempts.values():
        _doubt_old_versions(attempt.work, entries)
    for (iri, table), pairs in made.items():
        if iri:
            _give(attempts[iri], table, [entry for _, entry in pairs])


def _doubt_old_versions(work: Work, entries: Sequence[_Entry]) -> None:
    """Spark sends COMPLETE for a write that failed, with the version that the table already had."""
    for table, version, transaction in entries if work.tool == "spark" else ():
        is_reported = work.outputs.get(table, {}).get("snapshot") == version["version"]
        is_last = not any(
            e.table == table and transaction.ended < e.transaction.ended <= work.deciding.time for e in entries
        )
        if is_reported and is_last and transaction.ended < work.reports[0].time and work.state is RunState.SUCCEEDED:
            work.doubt = f"{work.name} reports {transaction.evidence.name}, which is older than the job"


def _give(attempt: AttemptFacts, table: DatasetReference, entries: Sequence[_Entry]) -> None:
    """The log knows the version and the effect better than a reporter does."""
    work, last = attempt.work, entries[-1]
    work.doubt = None
    if work.state is not RunState.SUCCEEDED:
        return
    named = next((name for name, said in work.outputs.items() if table in (name, *said.get("other_names", ()))), table)
    said: Listing = work.outputs.setdefault(named, {})
    said["snapshot"] = last.version["version"]
    rows = [entry.version["rows"] for entry in entries if not entry.transaction.is_upkeep]
    if said.get("rows") is None and rows and None not in rows:
        said["rows"] = sum(filter(None, rows))
    change = _together(entries, said.get("change"))._replace(dataset=named)
    said["change"] = change
    if script := work.script:
        # The SQL's own write to the table stays, with its edges, and takes the log's word on its effect.
        own = [parsed for parsed in script.changes if parsed.dataset == named]
        if len(own) == 1 and change.effect is Effect.REPLACE and change.certain:
            sure = own[0]._replace(effect=Effect.REPLACE, certain=True)
            work.script = replace(script, changes=tuple(sure if c is own[0] else c for c in script.changes))
    work.corrected_by += tuple(str(entry.transaction.evidence.digest) for entry in entries)


def _together(entries: Sequence[_Entry], said: Change | None) -> Change:
    """What several versions did, or one, given the reporter's word."""
    changes = [entry.change for entry in entries]
    columns = next(filter(None, (change.columns for change in (*reversed(changes), *filter(None, [said])))), None)
    is_overwrite = bool(said and said.effect is Effect.REPLACE)
    if is_overwrite and any(entry.version["rewrote_all"] for entry in entries):
        return Change(changes[0].dataset, Effect.REPLACE, columns=columns)
    order = (Effect.REPLACE, Effect.UNKNOWN, Effect.UPDATE, Effect.APPEND)
    change = min(changes, key=lambda c: (order.index(c.effect), not c.certain, not c.removes_rows))
    # Spark says CREATE for what goes into the log as an append to the empty table.
    return (said if said and is_overwrite and change.effect is Effect.APPEND else change)._replace(columns=columns)


IMPORTER = Importer(
    [
        Format(delta.recognises, lambda source, options: delta.documents(source, options.namespace)),
        Format(iceberg.recognises, lambda source, options: iceberg.documents(source, options.namespace)),
    ],
    {KIND},
    facts_of,
    amend=amend,
)

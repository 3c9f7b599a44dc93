"""Keeps the state reports of the compact form folded (`kg/rdf/folding.py`) as records change, and reads them back."""

from collections.abc import Collection, Iterable, Set
from itertools import chain, filterfalse

from kg.index import querylib
from kg.index.implied import implied_times
from kg.model.codes import RunState
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.runs import Attempt, Run, StateReport
from kg.model.times import format_time, parse_time
from kg.rdf.decoding import Decoder, Fetch
from kg.rdf.encoding import class_term
from kg.rdf.folding import A_REPORT, ABOUT, FOLDED, REPORTS, SHARED, SUBJECTS, folded, report_iri, unfolded
from kg.rdf.ontology import codes
from kg.rdf.terms import TYPE, Triple
from kg.sparql.protocol import Queryable, Row

_BEARING = (REPORTS, *SUBJECTS)
SUBJECT_CLASSES = frozenset(map(class_term, (Attempt, Run)))


def folded_change(
    store: Queryable, added: Collection[Triple], removed: Set[Triple], fetch: Fetch
) -> tuple[Collection[Triple], Set[Triple]]:
    """What a change to the records adds and removes where reports are folded. `fetch` reads the journal.

    The store may hold some of the added triples already, but no `FOLDED` one that this gives an older subject.
    """
    plus, others = list[Triple](), list[Triple]()
    for triple in added:
        (plus if triple[0].startswith(_BEARING) else others).append(triple)
    minus = [triple for triple in removed if triple[0].startswith(_BEARING)]
    new = {s for s, p, o in plus if p == TYPE and o in SUBJECT_CLASSES}
    gained, lost = ({t for t in part if t[1] in SHARED or t[0].startswith(REPORTS)} for part in (plus, minus))
    if not (gained or lost):
        return added, removed
    subjects = subjects_of(gained | lost, fetch)
    own = querylib.stated(store, subjects - new, SHARED | FOLDED)
    spelled_out = querylib.triples(store, [node[1:-1] for node in reports_on(store, subjects)])
    before = lost.union(unfolded({*own, *spelled_out} - gained))
    before.update(implied_times(before))
    was, now = folded(before), folded(before - lost | gained)
    others += _replaced(plus, gained, now - was)
    return others, set(_replaced(removed, lost, was - now))


def _replaced(triples: Collection[Triple], old: Set[Triple], new: Set[Triple]) -> list[Triple]:
    return [*filterfalse((old - new).__contains__, triples), *sorted(new - old)]


def subjects_of(changed: Collection[Triple], fetch: Fetch) -> set[str]:
    """The attempts and runs whose folded reports some changed triples bear on, in N-Triples syntax."""
    # A report that only changes its knowledge time does not say what it is about, and the index may lack its IRI.
    whole = {s for s, p, o in changed if p == TYPE and o == A_REPORT}
    partly = {s[1:-1] for s, _, _ in changed if s.startswith(REPORTS) and s not in whole}
    nodes = chain((o if p == ABOUT else s for s, p, o in changed), reported_on(partly, fetch))
    return {node for node in nodes if node.startswith(SUBJECTS)}


def reported_on(records: Iterable[str], fetch: Fetch) -> set[str]:
    """What the reports among some records are about, or once were, in N-Triples syntax."""
    reports = [iri for iri in records if iri.startswith(REPORTS[1:])]
    return {str(value) for _, name, value in (fetch(reports) if reports else ()) if str(name) == ABOUT}


def reports_on(store: Queryable, subjects: Collection[str]) -> set[str]:
    """Those that are not folded. All are in N-Triples syntax."""
    return {node for node in querylib.referrers(store, subjects, [ABOUT]) if node.startswith(REPORTS)}


def folded_triples(store: Queryable, subjects: Collection[str]) -> set[Triple]:
    """The triples of the reports that are folded into some subjects."""
    own = querylib.stated(store, subjects, SHARED | FOLDED)
    return set(unfolded(own)).difference(own)


def iri_of(row: Row) -> Id:
    """The id of the report in a row of `groups/reports`."""
    subject, reporter, time, digest = (row[name].value for name in ("subject", "reporter", "occurred", "digest"))
    # A server may spell the time in its own way.
    return report_iri(subject, str(row["state"]), reporter, format_time(parse_time(time)), digest)


def folded_reports(store: Queryable, decoder: Decoder, subjects: Collection[str]) -> list[StateReport]:
    rows = list(querylib.select(store, "groups/reports", subject=subjects))
    reporters = {str(found.iri): found for found in decoder.load(Record, {row["reporter"].value for row in rows})}
    return [
        StateReport(
            Id(row["subject"].value),
            codes(RunState)[str(row["state"])],
            reporters.get(row["reporter"].value) or Id(row["reporter"].value),  # type: ignore[arg-type]
            parse_time(row["occurred"].value),
            row["digest"].value,
        ).named(iri_of(row))
        for row in rows
    ]

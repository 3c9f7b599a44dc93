"""The compact form folds the reports of an attempt's start and end into the attempt, and likewise for a run.

Such a report repeats the time and the state of its *subject*, so the subject need only add the report's digest and
its reporter. A report is folded only if unfolding gives it back exactly, with its IRI and its knowledge time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from kg.model.codes import RunState
from kg.model.digests import Id, mint
from kg.model.runs import Attempt, Run, StateReport
from kg.rdf.encoding import class_term
from kg.rdf.ontology import code_term, codes
from kg.rdf.terms import RECORDED_AT, TYPE, Triple, term

REPORTS = f"<urn:lineage-kg:{StateReport.KIND}:"
SUBJECTS = tuple(f"<urn:lineage-kg:{kind.KIND}:" for kind in (Attempt, Run))
"""How the IRIs start, in N-Triples syntax."""
ABOUT, _STATE, _DIGEST, _REPORTED_BY, _OCCURRED_AT, _REPORTER = (
    term(f"lin:{name}") for name in ("about", "state", "digest", "reportedBy", "occurredAt", "reporter")
)
A_REPORT = class_term(StateReport)
_DATE_TIME = f'"^^{term("xsd:dateTime")}'
_Said = dict[str, str]
"""A record's values by property. One that has several has the empty text."""


class _Moment(NamedTuple):
    """The properties by which a subject tells of its start, or of its end."""

    digest: str
    time: str
    recorded: str
    """The report's knowledge time. It is left out where it is the subject's."""
    state: str | None
    """None for the subject's own."""


_MOMENTS = (
    _Moment(term("lin:startReport"), term("lin:startedAt"), term("lin:startRecordedAt"), code_term(RunState.STARTED)),
    _Moment(term("lin:endReport"), term("lin:endedAt"), term("lin:endRecordedAt"), None),
)
FOLDED = frozenset((_REPORTER, *(name for moment in _MOMENTS for name in (moment.digest, moment.recorded))))
"""The properties that a subject has in the place of reports."""
SHARED = frozenset((_STATE, RECORDED_AT, *(moment.time for moment in _MOMENTS)))
"""Those of its own that its folded reports rest on."""


def report_iri(subject: str, state: str, reporter: str, time: str, digest: str) -> Id:
    """`StateReport.iri`, without the cost of the record. The state is a concept in N-Triples syntax."""
    return mint(StateReport.KIND, [subject, codes(RunState).get(state), reporter, time, digest])


def folded(triples: Collection[Triple]) -> set[Triple]:
    """The triples must have all those of each report, and those of its subject that are `SHARED`."""
    said, reports = _by_subject(triples), defaultdict(list)
    for node in sorted(node for node in said if node.startswith(REPORTS)):
        reports[said[node].get(ABOUT, "")].append(node)
    hidden, stated = set(), set[Triple]()
    for subject in (node for node in reports if node.startswith(SUBJECTS) and node in said):
        for moment in _MOMENTS:
            for node in reports[subject]:
                if node not in hidden and (more := _folding(subject, said[subject], moment, node, said[node])):
                    said[subject] |= more
                    stated.update((subject, name, value) for name, value in more.items())
                    hidden.add(node)
                    break
    return stated.union(triple for triple in triples if triple[0] not in hidden)


def _folding(subject: str, own: _Said, moment: _Moment, node: str, report: _Said) -> _Said | None:
    """What the subject says in the report's place, if that stands for it."""
    if report.get(_OCCURRED_AT) != own.get(moment.time):
        return None
    more = {moment.digest: report.get(_DIGEST, ""), _REPORTER: own.get(_REPORTER) or report.get(_REPORTED_BY, "")}
    if report.get(RECORDED_AT) != own.get(RECORDED_AT):
        more[moment.recorded] = report.get(RECORDED_AT, "")
    return more if _report(subject, own | more, moment) == (node, report) else None


def unfolded(triples: Collection[Triple]) -> Iterator[Triple]:
    """The inverse of `folded`. A subject that lacks something of a report keeps its `FOLDED` properties."""
    subjects, done = {s for s, p, _ in triples if p in FOLDED}, set()
    for subject, own in _by_subject(triple for triple in triples if triple[0] in subjects).items():
        reports = [_report(subject, own, moment) for moment in _MOMENTS if moment.digest in own]
        if reports and all(reports):
            done.add(subject)
            yield from ((node, name, value) for node, said in filter(None, reports) for name, value in said.items())
    yield from (triple for triple in triples if triple[1] not in FOLDED or triple[0] not in done)


def _report(subject: str, own: _Said, moment: _Moment) -> tuple[str, _Said] | None:
    state, reporter = moment.state or own.get(_STATE, ""), own.get(_REPORTER, "")
    time, digest = own.get(moment.time, ""), own.get(moment.digest, "")
    recorded = own.get(moment.recorded, own.get(RECORDED_AT))
    is_typed = time.endswith(_DATE_TIME) and digest.endswith('"') and reporter.startswith("<")
    if not (is_typed and recorded and state in codes(RunState)):
        return None
    iri = report_iri(subject[1:-1], state, reporter[1:-1], time[1:].removesuffix(_DATE_TIME), digest[1:-1])
    said = {TYPE: A_REPORT, ABOUT: subject, _STATE: state, _REPORTED_BY: reporter, _OCCURRED_AT: time, _DIGEST: digest}
    return f"<{iri}>", said | {RECORDED_AT: recorded}


def _by_subject(triples: Iterable[Triple]) -> dict[str, _Said]:
    found: dict[str, _Said] = defaultdict(dict)
    for s, p, o in triples:
        if found[s].setdefault(p, o) != o:
            found[s][p] = ""
    return dict(found)

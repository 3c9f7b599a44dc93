"""Ingests histories, asks a sample of questions, and holds each answer against the truth."""

import signal
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import duckdb

import kg
from kg.model.references import DatasetReference
from kg.questions.standing.enclosure import enclosure
from kg.questions.standing.makers import find_standing
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant
from tests.oracle import reports, truth
from tests.oracle.engine import SOURCES
from tests.oracle.histories import History
from tests.oracle.statements import COLUMNS, NAMES
from tests.oracle.twins import twins
from tests.support import at

FALSE_YES, FALSE_NO, WRONG_CURRENT = "false yes", "false no", "wrong current"
MISSED, UNLISTED = "true flows not yes", "true flows not even possible"
ABSENCES, RULED_OUT = "standing: true absences", "standing: answered no"
NOT_RULED_OUT, FLOWS_WITHIN = "standing: decidable absences not no", "standing: true flows"
UNDECIDABLE, TWINS_FLOWS = "standing: undecidable absences", "standing: flows in a twin only"
"""A history with the same reports has the flow, so a no would be a guess, and counts as false."""
ENDLESS = "questions that did not end"
_PATIENCE = 5
"""Seconds of CPU time, over a hundred times what a question takes."""
MIDWAY = " after a script failed midway"
"""The reports do not say which of such a script's statements ran, so these misses are also counted apart."""
NO_FAILURE = " before any failure"
"""A failed attempt may have written, so it rightly stands in the way of some true absences."""
_FLOWS = 12
"""So many true flows are put to a standing perimeter at each moment."""
_SOURCE_COLUMNS = (None, "a", "b")


class EndlessError(Exception):
    """Ends the examination of one history."""


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    faults: list[tuple[str, str, str]] = field(default_factory=list)
    """The kind, the question and the history."""

    def add(self, other):
        self.counts += other.counts
        self.faults += other.faults

    def report(self, kinds):
        """Each history that has faults of these kinds, with the first few of them."""
        by_history = {}
        for kind, question, history in sorted(self.faults):
            if kind in kinds:
                by_history.setdefault(history, {}).setdefault(question, f"  {kind}: {question}")
        return "\n\n".join("\n".join([history, *[*found.values()][:5]]) for history, found in by_history.items())


def examine(cases, *, timed=True, share=1.0, scratch=None, standing_only=False):
    """Run the histories of these (seed, form) pairs into one store.

    Without `timed`, no question names a time. `share` is the part of the drawn questions that is asked.
    With `standing_only`, only those within a standing perimeter are.
    """
    with duckdb.connect(config={"threads": 1}) as connection:
        histories = [History(connection, seed, form) for seed, form in cases]
        others = [twins(connection, history) for history in histories]
    tally, random = Tally(), Random(str(cases))
    with TemporaryDirectory(dir=scratch) as name, kg.open(Path(name) / "store").held() as store:
        folder = Path(name)
        paths = [path for one in histories for path in reports.write_reports(one, folder / one.database, random)]
        random.shuffle(paths)
        for part in range(3):
            _ingest(store, paths[part::3], cases)
        _ingest(store, [reports.write_stewardship(histories, store, folder / "stewardship.yaml")], cases)
        for history, its_twins in zip(histories, others, strict=True):
            with suppress(EndlessError):
                Examination(store, history, its_twins, tally, timed, share).run(standing_only)
    return tally


@contextmanager
def _patience():
    def give_up(*_):
        raise EndlessError

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _ingest(store, paths, cases):
    result = store.ingest(paths, namespace=reports.NAMESPACE)
    assert not result.rejected, (cases, [found for found in result.findings if found.severity == "violation"])


class Examination:
    def __init__(self, store, history, its_twins, tally, timed, share):
        self._store, self._history, self._tally, self._timed = store, history, tally, timed
        self._share, self._twins = share, its_twins
        self._twins_random = Random(f"twins {history.database}")
        self._random = Random(f"questions {history.database}")
        self._standing_random = Random(f"standing {history.database}")

    def run(self, standing_only):
        self._tally.counts["histories"] += 1
        attempts = self._history.attempts
        moments = [({}, None)]
        if self._timed:
            moments += [({"at": at(one.minute + 5)}, one) for one in self._random.sample(attempts[1:-1], 2)]
            moments += [({"at": "now"}, attempts[-1])]
        for when, attempt in moments:
            with self._store._graph() as graph:
                self._hold_to_flows(graph, when, attempt)
            self._within_standing(when, attempt)
        if standing_only:
            return
        for when, attempt in moments:
            self._depends(when, attempt)
            for ask in self._some([self._trace, self._impact, self._tagged]):
                ask(when, attempt)
        self._within_runs()

    def _some(self, questions):
        return [question for question in dict.fromkeys(questions) if self._random.random() < self._share]

    def _ask(self, verb, *arguments, **options):
        """The answer, or None for a name that is not known, with the question in words."""
        options = {name: value for name, value in options.items() if value is not None}
        question = f"{verb}({', '.join([*map(repr, arguments), *(f'{k}={v!r}' for k, v in options.items())])})"
        self._tally.counts["questions"] += 1
        try:
            with _patience():
                return getattr(self._store, verb)(*arguments, **options), question
        except EndlessError:
            self._fault(ENDLESS, question)
            raise
        except kg.NotFoundError as error:
            return None, f"{question} [{error}]"
        except Exception as error:
            error.add_note(f"{self._history}\n{question}")
            raise

    def _fault(self, kind, question):
        self._tally.counts[kind] += 1
        self._tally.faults.append((kind, question.replace(self._history.full(""), ""), str(self._history)))

    def _judge(self, question, true, basis, attempt, answer):
        counts = self._tally.counts
        counts["unsettled" if true is None else "true flows" if true else "absent flows"] += 1
        counts["yes"] += basis == "evidenced"
        if true is False and basis == "evidenced":
            self._fault(FALSE_YES, question)
        elif true and basis != "evidenced":
            earlier = [one for one in self._history.attempts if attempt is None or one.minute <= attempt.minute]
            midway = any(one.failed_midway for one in earlier)
            counts[MISSED] += midway
            self._fault(MISSED + MIDWAY * midway, question)
            warned = midway and answer and any(gap.cause == "failed-attempt" for gap in answer.gaps)
            if basis is None and not warned:
                self._fault(UNLISTED + MIDWAY * midway, question)

    def _pairs(self, targets, sources):
        """Tables with tables, and columns with columns."""
        columns = [(None, None), *product(COLUMNS, _SOURCE_COLUMNS[1:])]
        return [((t, tc), (s, sc)) for t, s in product(targets, sources) if t != s for tc, sc in columns]

    def _sample(self, pairs, number):
        """As many of tables as of columns, where there are enough."""
        for whole in (True, False):
            found = [pair for pair in pairs if (pair[0][1] is None) == whole]
            yield from self._random.sample(found, min(number, len(found)))

    def _ask_depends(self, target, source, **options):
        full = self._history.full
        columns = {"target_column": target[1], "source_column": source[1]}
        return self._ask("depends", full(target[0]), full(source[0]), **columns, **options)

    def _depends(self, when, attempt):
        """Half of the questions are about flows that were there at some time, since a false yes is likeliest there."""
        history, pairs = self._history, self._pairs(NAMES, SOURCES)
        once = [pair for pair in pairs if truth.flows(history, *pair, None)]
        for target, source in self._some([*self._sample(once, 1), *self._sample(pairs, 1)]):
            answer, question = self._ask_depends(target, source, **when)
            verdict = answer and answer.verdict
            basis = "evidenced" if verdict == "yes" else "possible" if answer and answer.leads else None
            true = truth.flows(history, target, source, attempt)
            self._judge(question, true, basis, attempt, answer)
            if verdict == "no" and true:
                self._fault(FALSE_NO, question)
            if verdict == "yes" and true and self._timed and not when:
                now = truth.flows(history, target, source, history.attempts[-1])
                if now is not None and answer.current is not None:
                    self._tally.counts["current"] += 1
                    if answer.current != now:
                        midway = not answer.current and any(one.failed_midway for one in history.attempts)
                        self._fault(WRONG_CURRENT + MIDWAY * midway, f"{question}.current is {answer.current}")

    def _within_standing(self, when, attempt):
        """Of pairs that are drawn evenly, those without a flow should get a no."""
        history, counts, random = self._history, self._tally.counts, self._standing_random
        pairs = self._pairs(NAMES, SOURCES)
        tables, columns = ([pair for pair in pairs if (pair[0][1] is None) == whole] for whole in (True, False))
        earlier = [one for one in history.attempts if attempt is None or one.minute <= attempt.minute]
        is_clean = not any("FAIL" in one.ends for one in earlier)
        drawn = [*random.sample(tables, 2), *random.sample(columns, 2)]
        for pair in (pair for pair in drawn if random.random() < self._share):
            if truth.flows(history, *pair, attempt) is False:
                doubt = self._doubt(pair, attempt)
                for perimeter, note in ((reports.STANDING, ""), (reports.STANDING_MIDWAY, " without starts_empty")):
                    answer, question = self._ask_depends(*pair, perimeter=perimeter, **when)
                    for part in (note, *[NO_FAILURE] * (is_clean and not note)):
                        counts[ABSENCES + part] += answer is not None
                        counts[RULED_OUT + part] += bool(answer and answer.verdict == "no")
                    if answer and doubt and not note:
                        counts.update([UNDECIDABLE, f"{UNDECIDABLE}, by {doubt}"])
                    if answer and answer.verdict == "no" and doubt:
                        self._fault(FALSE_NO, f"{question}, in a twin by {doubt}")
                    elif answer and answer.verdict != "no" and not (note or doubt):
                        self._fault(NOT_RULED_OUT, f"{question}: {answer.reason}")

    def _doubt(self, pair, attempt):
        """What sets apart the first twin that has this flow, if one has."""
        at = attempt and self._history.attempts.index(attempt)
        having = (twin for twin in self._twins if truth.flows(twin, *pair, attempt and twin.attempts[at]))
        return next((twin.doubt for twin in having), None)

    def _hold_to_flows(self, graph, when, attempt):
        """`depends` finds a yes before it looks at the perimeter. So its walk is asked about true flows apart."""
        history, counts = self._history, self._tally.counts
        flows = [pair for pair in self._pairs(NAMES, SOURCES) if truth.flows(history, *pair, attempt)]
        if attempt is None:
            flows += [p for p in self._pairs(NAMES, NAMES) if any(truth.used_in(run, *p) for run in history.runs)]
        in_twins = [pair for pair in self._pairs(NAMES, SOURCES) if pair not in flows and self._doubt(pair, attempt)]
        for kind, pairs, random in (
            (FLOWS_WITHIN, flows, self._standing_random),
            (TWINS_FLOWS, in_twins, self._twins_random),
        ):
            for target, source in random.sample(pairs, min(len(pairs), round(_FLOWS * self._share))):
                made, used = (Place(graph.preferred(self._dataset(name)), column) for name, column in (target, source))
                found = enclosure(
                    graph, find_standing(graph, reports.STANDING), [used], made, Instant.parse(when.get("at"))
                )
                counts[kind] += 1
                if not found.obstacle:
                    self._fault(FALSE_NO, f"enclosure({target}, {source}, {when}), among {kind}")

    def _dataset(self, name):
        return DatasetReference(reports.NAMESPACE, self._history.full(name))

    def _judge_listed(self, question, answer, nodes, pairs, side, attempt):
        """`side` is 0 where the answer lists targets, and 1 where it lists sources."""
        bases = {(node.name, node.column): node.basis for node in sorted(nodes, key=lambda n: n.basis == "evidenced")}
        for pair in pairs:
            name, column = pair[side]
            whole_table = "possible" if (self._history.full(name), None) in bases else None
            basis = bases.get((self._history.full(name), column), whole_table)
            true = truth.flows(self._history, *pair, attempt, listing=side == 0)
            if true and basis is None:
                later = [(self._history.full(new), column) for new in truth.later_names(self._history, name, attempt)]
                basis = min((bases[place] for place in later if place in bases), default=None)
            self._judge(f"{question} on {name}{f'.{column}' if column else ''}", true, basis, attempt, answer)

    def _trace(self, when, attempt):
        target = self._random.choice(NAMES), self._random.choice((None, None, *COLUMNS))
        answer, question = self._ask("trace", self._history.full(target[0]), column=target[1], **when)
        pairs = [pair for pair in self._pairs(NAMES, SOURCES) if pair[0] == target]
        self._judge_listed(question, answer, answer.nodes if answer else (), pairs, 1, attempt)

    def _impact(self, when, attempt):
        source = self._random.choice(SOURCES), self._random.choice((None, *_SOURCE_COLUMNS))
        answer, question = self._ask("impact", self._history.full(source[0]), column=source[1], **when)
        pairs = [pair for pair in self._pairs(NAMES, SOURCES) if pair[1] == source]
        self._judge_listed(question, answer, answer.nodes if answer else (), pairs, 0, attempt)

    def _tagged(self, when, attempt):
        answer, question = self._ask("tagged", self._history.database, **when)
        pairs = [pair for pair in self._pairs(NAMES, SOURCES) if pair[1] == reports.TAGGED]
        self._judge_listed(question, answer, answer.flows if answer else (), pairs, 0, attempt)

    def _within_runs(self):
        """A no can be false only of a source that was used. A few others are asked, to show that a no is given."""
        for run in self._history.runs:
            written = sorted({s.target for attempt in run.attempts for s in attempt.statements} & set(NAMES))
            pairs = self._pairs(written, (*SOURCES, *NAMES))
            used = [pair for pair in pairs if truth.used_in(run, *pair)]
            others = self._random.sample(pairs, 1) if pairs and self._random.random() < 0.5 else []
            for target, source in self._some([*self._sample(used, 1), *others]):
                answer, question = self._ask_depends(target, source, run=self._history.run_id(run))
                self._tally.counts["used within a run"] += (target, source) in used
                if answer and answer.verdict == "no":
                    self._tally.counts["no"] += 1
                    if (target, source) in used:
                        self._fault(FALSE_NO, question)

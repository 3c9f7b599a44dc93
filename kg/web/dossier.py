"""The audit dossier as one HTML file: a first page that stands alone, and then the detail."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from markupsafe import Markup

from kg.model.codes import Cause, Mode
from kg.model.grouping import grouped
from kg.model.text import some
from kg.presentation import gaps, hops, pins, wording
from kg.presentation.printing import for_paper
from kg.presentation.writes import most_telling
from kg.questions.answers import Edge, Ref
from kg.questions.dossier.compiling import Dossier
from kg.questions.gaps import RegisteredGap
from kg.questions.reproducible import Reproducibility
from kg.questions.walk.order import BEGINNING
from kg.rdf.ontology import facts, meaning
from kg.web.rendering import STATIC, render

_TABLES_IN_A_PICTURE = 30


def to_html(dossier: Dossier) -> str:
    """One file that loads nothing, and whose own policy lets nothing run."""
    style = (STATIC / "dossier.css").read_text(encoding="utf-8")
    flow = dossier.values or dossier.trace
    carried = hops.nearest_first(flow)
    edges = [*{e.id: e for e in (*carried, *hops.nearest_first(dossier.trace), *dossier.column_edges)}.values()]
    needing_action, ends = gaps.split(dossier.gaps)
    registered = [gap for gap in dossier.gaps if isinstance(gap, RegisteredGap)]
    picture = for_paper(flow, _notes(dossier), _TABLES_IN_A_PICTURE)
    methods = dict.fromkeys(edge.capture_method for edge in edges if edge.capture_method)
    placed = {
        (check.latest.metric, check.latest.name) for check in dossier.checks if check.failures and check.latest.name
    }
    return render(
        "dossier",
        None,
        dossier=dossier,
        style=Markup(style),
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        picture=picture,
        svg=Markup(picture.svg),
        named=wording.namer([dossier.trace.start, *(end for edge in edges for end in (edge.source, edge.target))]),
        some=some,
        tables=lambda listed: list(dict.fromkeys(hops.without_column(edge.target) for edge in listed)),
        edges=edges,
        formula=hops.steps(carried, dossier.formulas),
        last_steps=_last_steps(dossier, carried),
        steering=hops.steps(edges[len(carried) :], dossier.formulas, hops.without_column) if dossier.values else [],
        own_columns=hops.steps(filter(lambda edge: _gives_a_value(dossier, edge), dossier.column_edges), {}),
        weak=[edge for edge in edges if edge.capture_method and not facts(edge.capture_method).evidenced],
        makers=grouped([*edges, *dossier.evidence], lambda edge: edge.produced_by),
        events={edge.produced_by: edge.producer_event for edge in dossier.evidence},
        stop=lambda text: text if text.endswith((".", "?", "!")) else f"{text}.",
        explained={edge.id: edge for edge in dossier.evidence},
        methods=[(method, meaning(method), facts(method).blind_spots) for method in methods],
        routines=list(dict.fromkeys(name for found in dossier.formulas.values() for name in found.routines)),
        manual=[edge for edge in dossier.evidence if edge.manual],
        logged=sorted(most_telling(dossier.unexplained), key=lambda write: write.id not in dossier.still_in_it),
        failed=[check for check in dossier.checks if check.failures],
        loose_failures=list(
            dict.fromkeys(
                c
                for v in dossier.reproducibility
                for c in v.quality
                if c.outcome == "fail" and not c.dataset and (c.metric, c.name) not in placed
            )
        ),
        registered=sorted(registered, key=lambda gap: not gap.overdue),
        open_gaps=gaps.by_reason(gap for gap in needing_action if gap not in registered),
        ends=gaps.by_reason(
            dict.fromkeys(
                replace(gaps.without_detail(g), at=hops.without_column(g.at)) for g in ends if g not in registered
            )
        ),
        remedy=gaps.remedy,
        verdicts=list(_said_once(dossier.reproducibility)),
    )


def _last_steps(dossier: Dossier, carried: Iterable[Edge]) -> list[hops.Step]:
    """The steps into the figure itself, the latest first."""
    start = dossier.trace.start
    own = (
        edge
        for edge in carried
        if _gives_a_value(dossier, edge)
        and edge.target.column in (start.column, None)
        and start.snapshot in (edge.target.snapshot, None)
    )
    steps = hops.steps(own, dossier.formulas, lambda _: start)
    return sorted(steps, key=lambda step: max(edge.occurred_at or BEGINNING for edge in step.edges), reverse=True)


def _gives_a_value(dossier: Dossier, edge: Edge) -> bool:
    start = dossier.trace.start
    return (edge.target.namespace, edge.target.name) == (start.namespace, start.name) and edge.mode is not Mode.INDIRECT


def _notes(dossier: Dossier) -> dict[str, list[Ref]]:
    """What the picture says of which places."""
    needing_action = gaps.split(dossier.gaps).needing_action
    return {
        "! unexplained write": [write.target for write in dossier.unexplained],
        "! logged correction": [write.target for write in dossier.corrections],
        "! failed check": [c.last_failure.dataset for c in dossier.checks if c.last_failure and c.last_failure.dataset],
        "? unknown: a gap": [gap.at for gap in needing_action if gap.cause is not Cause.BOUNDARY],
        "boundary": [gap.at for gap in dossier.gaps if gap.cause is Cause.BOUNDARY],
    }


def _said_once(verdicts: tuple[Reproducibility, ...]) -> Iterator[tuple[Reproducibility, list[pins.Lack], list[str]]]:
    """Each verdict with what it lacks, and with the items that it lacks for the same reasons as one before it."""
    said: set[object] = set()
    for verdict in verdicts:
        lacking = pins.lacks(verdict.unknowns)
        repeated = [item for lack in lacking if (lack.items, lack.reasons) in said for item in lack.items]
        yield verdict, [lack for lack in lacking if (lack.items, lack.reasons) not in said], repeated
        said.update((lack.items, lack.reasons) for lack in lacking)

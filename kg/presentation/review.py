"""The words for the review queue and for a trend of coverage."""

from collections.abc import Mapping

from kg.model.text import some
from kg.presentation.wording import counted
from kg.questions.review.items import Item, Kind
from kg.questions.trend import CoverageTrend

KINDS = {
    Kind.UNEXPLAINED_WRITE: ("unexplained write", "unexplained writes"),
    Kind.LAPSED_RETRACTION: ("lapsed retraction", "lapsed retractions"),
    Kind.OVERDUE_GAP: ("overdue gap", "overdue gaps"),
    Kind.QUIET_PIPELINE: ("quiet pipeline", "quiet pipelines"),
    Kind.LAPSED_CONFIRMATION: ("lapsed confirmation", "lapsed confirmations"),
    Kind.DISAGREEMENT: ("disagreement", "disagreements"),
    Kind.INFERRED: ("inferred link", "inferred links"),
    Kind.DECLARED: ("declared link", "declared links"),
    Kind.ALIAS_CANDIDATE: ("alias candidate", "alias candidates"),
}


def tally(counts: Mapping[Kind, int]) -> str:
    """One item can hold many writes."""
    nouns = {**KINDS, Kind.UNEXPLAINED_WRITE: ("case of unexplained writes", "cases of unexplained writes")}
    return ", ".join(counted(number, *nouns[kind]) for kind, number in counts.items())


def reach(item: Item) -> str:
    """Empty if nothing is made from it, and nothing uses it."""
    below = [f"feeds {counted(item.downstream, 'dataset')}"] * bool(item.downstream)
    return "; ".join(below + [f"used by {some(item.exposures, 3)}"] * bool(item.exposures))


def trend(figure: CoverageTrend) -> str:
    """Each point that differs from the one before. It is rounded down, so that 999 of 1,000 is not shown as all."""
    points = figure.trend
    steps = [point for n, point in enumerate(points) if not n or point.covered != points[n - 1].covered]
    return ", ".join(f"{100 * point.covered // figure.denominator}% by {point.at:%Y-%m-%d}" for point in steps)

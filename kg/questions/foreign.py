"""Datasets under foreign IRIs, which a walk by name misses.

An ingest renames them. They remain in what an earlier release copied, and in a graph that a server's own tools loaded.
"""

from kg.questions.graph import Graph

REMEDY = "ingest an export of this graph into a new store, which renames them"


def foreign_iris(graph: Graph) -> tuple[str, ...]:
    """One sentence if there are any. Ask through `graph.shared`."""
    is_any = any(True for _ in graph.rows("foreign-datasets"))
    return ("some datasets are recorded under foreign IRIs, and what is said of those is not followed",) * is_any


def caution(graph: Graph) -> tuple[str, ...]:
    return tuple(f"{reason}: {REMEDY}" for reason in graph.shared(foreign_iris))

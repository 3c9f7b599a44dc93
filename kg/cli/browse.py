"""`kg datasets` and `kg edges`."""

from collections import Counter
from collections.abc import Iterator

import click

from kg.cli.options import question
from kg.cli.output import section, show, table
from kg.presentation.wording import catalog_details, character, counted, namer, opening, paragraphs, short_id, standing
from kg.questions.answers import Edge
from kg.questions.datasets import Dataset, Datasets
from kg.questions.edges import Edges, RepeatedEdge
from kg.workspace import Workspace


@question
@click.argument("text", required=False)
@click.option("--namespace", help="Only those in this namespace.")
def datasets(workspace: Workspace, text: str | None, namespace: str | None, as_json: bool) -> None:
    """List the datasets, or those with TEXT in a name, namespace, title, description or keyword.

    If just one is found, all that catalogs say of it is shown.
    """
    show(workspace.datasets(text, namespace=namespace), as_json, _dataset_lines)


def _dataset_lines(result: Datasets) -> Iterator[str]:
    found = result.datasets
    yield counted(len(found), "dataset") + ("\n" if found else "")
    rows = (
        (d.name, d.title, d.namespace, "boundary" if d.boundary else d.observation, ", ".join(d.owners), _tags(d))
        for d in found
    )
    yield from table(["name", "title", "namespace", "upstream", "owners", "tags"], rows)
    if len(found) == 1:
        yield from section("Described as", [], _details(found[0]))
    else:
        yield from section("Descriptions", [], ((d.name, opening(d.description)) for d in found if d.description))
    aliases = ((d.name, a.name, a.namespace, a.kind, short_id(a.id or "")) for d in found for a in d.aliases)
    yield from section("Aliases", ["dataset", "is also", "in", "by", "id"], aliases)
    alike = ((d.name, c.name, c.namespace) for d in found for c in d.alias_candidates)
    yield from section("Candidates for an alias (not merged)", ["dataset", "looks like", "in"], alike)


def _tags(dataset: Dataset) -> str:
    return ", ".join(f"{tag.column}: {tag.text}" if tag.column else tag.text for tag in dataset.tags)


def _details(dataset: Dataset) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(paragraphs(dataset.description or "")):
        yield "" if number else "description", line
    yield from catalog_details(dataset)


@question
@click.option("--run", help="Only those that this run produced.")
@click.option("--compact", is_flag=True, help="Each distinct edge once: its latest assertion, and how many there are.")
def edges(workspace: Workspace, run: str | None, compact: bool, as_json: bool) -> None:
    """List the current assertions, one for each record."""
    show(workspace.edges(run=run, compact=compact), as_json, _edge_lines)


def _edge_lines(result: Edges) -> Iterator[str]:
    methods = Counter(edge.capture_method for edge in result.edges).most_common()
    tally = ", ".join(f"{number} {method}" for method, number in methods)
    seen = {edge.id: edge.seen for edge in result.edges if isinstance(edge, RepeatedEdge)}
    yield counted(len(result.edges), "distinct edge" if seen else "current assertion") + (
        f": {tally}\n" if tally else ""
    )
    name = namer(end for edge in result.edges for end in (edge.source, edge.target))
    rows = (
        (short_id(e.id), name(e.source), name(e.target), character(e), standing(e), _producer(e), seen.get(e.id))
        for e in result.edges
    )
    yield from table(["id", "source", "target", "how", "method, confidence", "produced by", "seen"], rows)


def _producer(edge: Edge) -> str:
    return edge.produced_by.run or edge.produced_by.id

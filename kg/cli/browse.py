"""`kg datasets` and `kg edges`."""

from collections import Counter
from collections.abc import Iterator

import click

from kg.cli.options import question
from kg.cli.output import section, show, table
from kg.presentation.wording import character, counted, namer, short_id, standing
from kg.questions.answers import Edge
from kg.questions.datasets import Dataset, Datasets
from kg.questions.edges import Edges
from kg.workspace import Workspace


@question
@click.argument("text", required=False)
@click.option("--namespace", help="Only those in this namespace.")
def datasets(workspace: Workspace, text: str | None, namespace: str | None, as_json: bool) -> None:
    """List the datasets, or those with TEXT in a name or namespace."""
    show(workspace.datasets(text, namespace=namespace), as_json, _dataset_lines)


def _dataset_lines(result: Datasets) -> Iterator[str]:
    found = result.datasets
    yield counted(len(found), "dataset") + ("\n" if found else "")
    rows = (
        (d.name, d.namespace, "boundary" if d.boundary else d.observation, ", ".join(d.owners), _tags(d)) for d in found
    )
    yield from table(["name", "namespace", "upstream", "owners", "tags"], rows)
    aliases = ((d.name, a.name, a.namespace, a.kind, short_id(a.id or "")) for d in found for a in d.aliases)
    yield from section("Aliases", ["dataset", "is also", "in", "by", "id"], aliases)
    alike = ((d.name, c.name, c.namespace) for d in found for c in d.alias_candidates)
    yield from section("Candidates for an alias (not merged)", ["dataset", "looks like", "in"], alike)


def _tags(dataset: Dataset) -> str:
    named = (tag.name if tag.value in (None, tag.name, "true") else f"{tag.name}={tag.value}" for tag in dataset.tags)
    return ", ".join(
        f"{tag.column}: {name}" if tag.column else name for tag, name in zip(dataset.tags, named, strict=True)
    )


@question
@click.option("--run", help="Only those that this run produced.")
def edges(workspace: Workspace, run: str | None, as_json: bool) -> None:
    """List the current assertions, one for each record."""
    show(workspace.edges(run=run), as_json, _edge_lines)


def _edge_lines(result: Edges) -> Iterator[str]:
    methods = Counter(edge.capture_method for edge in result.edges).most_common()
    tally = ", ".join(f"{number} {method}" for method, number in methods)
    yield counted(len(result.edges), "current assertion") + (f": {tally}\n" if tally else "")
    name = namer(end for edge in result.edges for end in (edge.source, edge.target))
    rows = (
        (short_id(e.id), name(e.source), name(e.target), character(e), standing(e), _producer(e)) for e in result.edges
    )
    yield from table(["id", "source", "target", "how", "method, confidence", "produced by"], rows)


def _producer(edge: Edge) -> str:
    return edge.produced_by.run or edge.produced_by.id

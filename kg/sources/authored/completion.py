"""Fills in what a steward may leave out, as a file is read, so that a stored document stands on its own."""

import re

from kg.model.codes import ENDED_STATES, EvidenceKind
from kg.sources.authored.grammar import LINE, Finish, Json
from kg.sources.authored.nodes import Context, quoted

CORRELATIONS = (EvidenceKind.NAME_MATCH, EvidenceKind.SCHEDULE_ADJACENCY, EvidenceKind.CO_OCCURRENCE)
_EDGE_ID = re.compile(r"(?:urn:lineage-kg:assertion:)?([0-9a-f]{4,32})")


def dataset_namespace(body: Json, context: Context) -> None:
    """Its own, else the file's, else `--namespace`, else that of the one known dataset of this name."""
    if "dataset" not in body or "namespace" in body:
        return
    stated = context.namespace or context.options.namespace
    found = [stated] if stated else context.options.known.namespaces(body["dataset"])
    if len(found) == 1:
        body["namespace"] = found[0]
        return
    problem = f"is in several namespaces ({', '.join(found)})" if found else "is not known yet, and has no namespace"
    mend = "Give its namespace in the file, or pass --namespace."
    context.fault(body[LINE], f"the dataset {quoted(body['dataset'])} {problem}. {mend}")


def owner_namespace(body: Json, context: Context) -> None:
    if "pipeline" in body and not body.setdefault("namespace", context.namespace or context.options.namespace):
        mend = "Give one at the top of the file, or pass --namespace."
        context.fault(body.get(LINE), f"the pipeline {quoted(body['pipeline'])} has no namespace. {mend}")


def one_reach(body: Json, context: Context) -> None:
    if "scope" in body and "closes" in body:
        context.fault(body[LINE], "a perimeter has a scope, for one run, or closes pipelines. Remove one of the two.")


def run_id(key: str) -> Finish:
    """A run may be named by any of its ids. One that is not known is left for the gate to find."""

    def resolve(body: Json, context: Context) -> None:
        if key not in body or body[key] == "unknown":
            return
        found = context.options.known.run_ids(body[key])
        if len(found) > 1:
            context.fault(body[LINE], f"{quoted(body[key])} fits several runs. Use one of: {', '.join(found[:10])}.")
        elif found:
            body[key] = found[0]

    return resolve


def superseded_edges(body: Json, context: Context) -> None:
    iris: list[str] = []
    for given in body.get("supersedes", ()):
        match = _EDGE_ID.fullmatch(given.strip())
        found = context.options.known.edge_ids(match[1]) if match else []
        if len(found) != 1:
            problem = "starts the ids of several edges" if found else "is the id of no recorded edge"
            context.fault(body[LINE], f"supersedes: {quoted(given)} {problem}. Copy one from `kg edges`.")
        iris += found
    body["supersedes"] = sorted(set(iris))


def evidence_kind(body: Json, context: Context) -> None:
    """Evidence that calls itself a name match is one, though nobody gave its kind."""
    words = re.sub(r"[\s_]+", "-", body["name"].lower()).removeprefix("column-")
    if words in CORRELATIONS:
        body.setdefault("kind", words)


def reporter(body: Json, context: Context) -> None:
    if ("agent" in body) == ("reported_by" in body):
        mend = "Give either reported_by, for a program, or agent, for a position or person."
        context.fault(body[LINE], f"a report on a run names its one source. {mend}")


def end_time(body: Json, context: Context) -> None:
    if body.get("state") in ENDED_STATES and "ended" not in body:
        context.fault(body[LINE], f"the state {body['state']} needs the time at which it was reached. Add ended.")


def one_producer(body: Json, context: Context) -> None:
    if "attempt" in body and "activity" in body:
        context.fault(body[LINE], "it names both an attempt and an activity. Keep the one that made it.")


def attempt_ids(run: Json, context: Context) -> None:
    """Attempts are numbered in the order in which they are listed, unless they say otherwise."""
    last: dict[str, int] = {}
    for attempt in run.get("attempts", ()):
        task = attempt["task"] + (f"[{attempt['index']}]" if "index" in attempt else "")
        last[task] = attempt.setdefault("sequence", last.get(task, 0) + 1)
        attempt.setdefault("id", f"{run['id']}/{task}/{attempt['sequence']}")


def edge_snapshots(attempt: Json, context: Context) -> None:
    """An edge is between the snapshots that its attempt read and wrote, where that leaves no doubt."""
    for edge in attempt.get("edges", ()):
        for end, bound in ((edge["source"], "reads"), (edge["target"], "writes")):
            pins = {
                binding.get("snapshot")
                for binding in attempt.get(bound, ())
                if (binding["namespace"], binding["dataset"]) == (end["namespace"], end["dataset"])
                and end.get("partition") in (None, binding.get("partition"))
            }
            if len(pins) == 1 and None not in pins:
                end.setdefault("snapshot", pins.pop())


def pinned_definition(owner: Json, context: Context) -> None:
    """A version alone is a version of the run's own pipeline."""
    for definition in owner.get("pin", {}).get("definition", {}).get("values", ()):
        if "pipeline" in owner:
            definition.setdefault("pipeline", owner["pipeline"])
            definition.setdefault("namespace", owner["namespace"])
        if "pipeline" not in definition:
            context.fault(owner[LINE], "its definition needs a pipeline. Write {pipeline: ..., version: ...}.")
        owner_namespace(definition, context)


def correcting_edges(correction: Json, context: Context) -> None:
    """From the old snapshot to the new: one edge for the dataset, and one for each column that was changed."""
    if correction["from_snapshot"].lower() == "unknown":
        del correction["from_snapshot"]

    def end(snapshot: str, column: str | None) -> Json:
        parts = {"snapshot": correction.get(snapshot), "column": column}
        return {key: correction[key] for key in ("namespace", "dataset")} | {k: v for k, v in parts.items() if v}

    character = {"corrects": True, "mode": "direct", "subtype": "transformation", LINE: correction[LINE]}
    own = [
        {"source": end("from_snapshot", column), "target": end("to_snapshot", column), **character}
        for column in (None, *sorted(set(correction.pop("columns", ()))))
    ]
    written = end("to_snapshot", None)
    edge_snapshots({"edges": correction.get("edges", ()), "writes": [written]}, context)
    correction["edges"] = [*own, *correction.get("edges", ())]

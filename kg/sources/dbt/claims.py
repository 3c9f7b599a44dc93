"""What run results say of each node's attempt, for telling its statements in a database's log."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kg.model.documents import Document
from kg.model.runs import attempt_iri
from kg.model.times import parse_time
from kg.sources.dbt.artifacts import RESULTS
from kg.sources.logged import Claim, build_offers


def offers_to_logs(body: Mapping[str, Any]) -> list[str]:
    times = [parse_time(result["started_at"]) for result in body["results"].values() if "started_at" in result]
    return build_offers(min(times), parse_time(body["generated_at"])) if times else []


def claims(documents: Sequence[Document]) -> Iterator[Claim]:
    for body in (document.body for document in documents if document.kind == RESULTS and document.body["ran"]):
        for node, result in body["results"].items():
            if "started_at" in result:
                yield Claim(
                    attempt_iri(f"{body['invocation']}/{node}"),
                    parse_time(result["started_at"]),
                    parse_time(result.get("ended_at", body["generated_at"])),
                    ids=[result["query_id"]] if "query_id" in result else [],
                    sql=[result["sql"]] if "sql" in result else [],
                    node=node,
                    relation=None if node.startswith("operation.") else ".".join(result.get("relation", ())) or None,
                    invocation=body["invocation"],
                )

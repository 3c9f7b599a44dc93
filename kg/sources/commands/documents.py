"""What `kg run` stores of a run: one document at the seal, and one at the end that repeats the first."""

from typing import NotRequired, TypedDict

from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.model.times import parse_time
from kg.sources import dbtresources, logged
from kg.sources.allowlist import Json
from kg.sources.commands import KIND


class Bound(TypedDict):
    namespace: str
    dataset: str
    snapshot: str | None
    digest: str | None


class Made(Bound):
    rows: int | None
    replaced: bool | None
    """Whether the earlier contents certainly ended, or only may have. None where they may all still be there."""
    node: str | None
    """The dbt model that is written to this file."""
    versions: list[str]
    """Those that the command committed, if this is the folder of a Delta or Iceberg table."""


class Ending(TypedDict):
    began: str
    ended: str
    state: str
    exit_code: int
    reads: list[Bound]
    """One without a snapshot was not pinned, or did not stay as it was pinned."""
    outputs: list[Made]
    doubts: list[list[str]]
    """Each is an item of the pin, and why it does not hold or is not whole."""
    connections: list[str]
    """The servers that processes other than dbt talked to."""
    invocations: dict[str, str]
    """The id of each dbt command inside the run, and the folder that it ran in."""
    event_runs: list[str]
    """The runIds of the OpenLineage events that the command sent to `kg run`."""


class Sealed(TypedDict):
    run: str
    pipeline: str
    namespace: str
    sealed: str
    directory: str
    links: dict[str, str]
    """The real path of each input and output that was named through a symbolic link."""
    inputs: list[Bound]
    logic: str
    interval: list[str]
    texts: dict[str, list[str]]
    settings: dict[str, list[Json]]
    """Both are by the item of the pin."""
    ending: NotRequired[Ending]


def document_of(run: Sealed) -> Document:
    keys = [f"run:{run['run']}"]
    offers: tuple[str, ...] = ()
    if ending := run.get("ending"):
        keys += (f"dbt:{invocation}" for invocation in ending["invocations"])
        keys += (f"run:{run_id}" for run_id in ending["event_runs"])
        # A later `dbt retry` must find the run that its predecessor became a part of.
        offers = (dbtresources.runs(ending["ended"]),) if ending["invocations"] else ()
        tables = [logged.last_name(made["dataset"]) for made in ending["outputs"] if made["versions"]]
        offers += tuple(logged.work_offers(tables, parse_time(ending["ended"])))
    return Document(KIND, digest_json(run), run, tuple(dict.fromkeys(keys)), "kg run", offers=offers)

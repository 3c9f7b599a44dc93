"""Tells apart the jobs, and the mapped indexes, that report under one runId."""

from collections.abc import Callable, Hashable, Sequence

from kg.sources.openlineage.execution import Event, Execution


def executions_of(events: Sequence[Event]) -> list[Execution]:
    """The executions behind one runId. The first to report keeps that id, so a later one changes no id."""
    whole = Execution.of(events)
    if whole.integration == "spark":
        groups = [part for group in _split(whole.events, _parent) for part in _by_application(group)]
    else:
        groups = [part for group in _split(whole.events, _job) for part in _split(group, _index)]
    if len(groups) == 1:
        return [whole]
    first, *others = sorted(map(Execution.of, groups), key=lambda execution: execution.events[0].order)
    for other in others:
        event, other.shares_id = other.events[0], True
        marks = other.namespace, other.name, _parent(event) if whole.integration == "spark" else _index(event)
        other.id = "/".join(str(mark) for mark in (whole.id, *marks) if mark is not None)
    return [first, *others]


def _split(events: Sequence[Event], key: Callable[[Event], Hashable]) -> list[Sequence[Event]]:
    """Events that do not say go with the others if those agree, and else stand apart."""
    groups: dict[Hashable, list[Event]] = {}
    for event in events:
        groups.setdefault(key(event), []).append(event)
    return list(groups.values()) if len(groups.keys() - {None}) > 1 else [events]


def _job(event: Event) -> tuple[str, str]:
    return event.body["job"]["namespace"], event.body["job"]["name"]


def _index(event: Event) -> int | None:
    return Execution.of([event]).map_index


def _parent(event: Event) -> str | None:
    run_id: str | None = event.body["run"]["facets"].get("parent", {}).get("run", {}).get("runId")
    return run_id


def _by_application(events: Sequence[Event]) -> list[Sequence[Event]]:
    """Spark names a job after its application and its plan, and either can change between the events of one run.

    So only applications that each report a start and an end are taken for two.
    """
    groups = _split(events, lambda event: (_job(event)[0], _job(event)[1].partition(".")[0]))
    types = [{event.type for event in group} for group in groups]
    return groups if all("START" in own and own & {"COMPLETE", "FAIL", "ABORT"} for own in types) else [events]

"""Mends what Spark's listener leaves out: that a write failed, the source of a MERGE, and a table that it renamed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kg.model.codes import Effect, RunState
from kg.model.references import DatasetReference
from kg.sources.work import Listing, Report, Work, listed
from kg.sql.warehouse import Change, Script, Warehouse

_LISTENER = re.compile(r"/tree/(\d+)\.(\d+)\.")
_COUNTS_ROWS_SINCE = (1, 53)
"""The first version of the listener that was seen to report the rows of each of these writes that succeeds."""
_WRITES_FILES = re.compile(r"\.execute_(insert_into_hadoop_fs_relation|create_data_source_table_as_select)_command\.")
_WRITES_VERSION = re.compile(r"\.(append_data|append_data_exec_v1|overwrite_by_expression|replace_data)\.")
_PLAN_EFFECTS = {"append_data": Effect.APPEND, "append_data_exec_v1": Effect.APPEND, "replace_data": Effect.UPDATE}
"""A job is named after the node of Spark's plan that writes."""


def with_merge_sources(name: str, reports: Sequence[Report]) -> list[Report]:
    """Delta's MERGE lists only its target as an input. Its source is in the column lineage alone."""
    if ".execute_merge_into_command" not in name:
        return list(reports)
    known = {other for dataset, said in listed(reports)[0].items() for other in (dataset, *said.get("other_names", ()))}

    def sources(report: Report) -> list[tuple[DatasetReference, Listing]]:
        flows = (flow for _, said in report.outputs for flow in said.get("column_flows", ()))
        return [(source, {}) for source in dict.fromkeys(flow.source for flow in flows) if source not in known]

    return [replace(report, inputs=[*report.inputs, *sources(report)]) for report in reports]


def doubt_silent_failures(works: Iterable[Work]) -> None:
    """With Delta's extension on, the listener sends no FAIL at all. A failed write ends in COMPLETE like any other."""
    writers: dict[DatasetReference, list[Work]] = defaultdict(list)
    own = (work for work in works if work.tool == "spark" and work.state is RunState.SUCCEEDED and not work.is_stream)
    for work in sorted(own, key=lambda work: work.deciding.order):
        for dataset in work.written:
            said = work.outputs[dataset]
            earlier = [other for other in writers[dataset][-2:] if other.deciding.time < work.reports[0].time]
            before = earlier[-1].outputs[dataset].get("snapshot") if earlier else None
            if before and said.get("snapshot") == before and said.get("lifecycle") in (None, "OVERWRITE"):
                work.doubt = f"{work.name} left {dataset.name} at the version that it had, as a failed write does"
            elif said.get("rows") is None and _counts_rows(work, said):
                work.doubt = f"{work.name} reports no rows for {dataset.name}, as a failed write does"
            writers[dataset].append(work)


def _counts_rows(work: Work, said: Listing) -> bool:
    listener = _LISTENER.search(work.deciding.software.name)
    if not listener or (int(listener[1]), int(listener[2])) < _COUNTS_ROWS_SINCE:
        return False
    # A listener that reports the start of Spark's jobs reports their failure too.
    if any(report.state is RunState.RUNNING for report in work.reports):
        return False
    return bool(_WRITES_FILES.search(work.name) or (said.get("snapshot") and _WRITES_VERSION.search(work.name)))


def complete_effects(works: Iterable[Work]) -> None:
    """It comes after the SQL is read, which may name a table by a catalog or a former name that no dataset has."""
    own = [work for work in works if work.tool == "spark" and work.reports]
    for work in own:
        plan = _WRITES_VERSION.search(work.name)
        for dataset, said in work.outputs.items():
            if said.get("former_name") and work.script and not any(c.renamed_from for c in work.script.changes):
                # With the old name unplaced, the SQL would show new contents where the old ones only moved.
                work.script = None
            elif plan and plan[1] in _PLAN_EFFECTS and not said.get("change") and not said.get("dropped"):
                effect = _PLAN_EFFECTS[plan[1]]
                said["change"] = Change(dataset, effect, removes_rows=effect is Effect.UPDATE)
    _place_bare_statements(own)


def _place_bare_statements(own: Sequence[Work]) -> None:
    """For Delta's RENAME and DELETE the listener sends SQL and no dataset. The run's other jobs tell the tables."""
    bare = [work for work in own if work.query and not (work.inputs or work.outputs or work.script)]
    places: dict[DatasetReference, set[DatasetReference]] = defaultdict(set)
    for work in own if bare else ():
        for dataset, said in (*work.inputs.items(), *work.outputs.items()):
            for name in said.get("other_names", ()):
                places[name].add(dataset)
    for work in bare:
        named = [name for name in places if re.search(rf"\b{re.escape(name.name.rpartition('.')[2])}\b", work.query)]
        if len({name.namespace for name in named}) != 1:
            continue
        warehouse = Warehouse(named[0].namespace, work.dialect or "spark")
        for name in named:
            warehouse.add(next(iter(places[name])) if len(places[name]) == 1 else name, tuple(name.name.split(".")))
        script = warehouse.read(work.query)
        if script.changes and all(map(_moves_no_rows, script.changes)):
            changes = tuple(change._replace(flows=()) for change in script.changes)
            work.script, work.sql = Script(changes=changes, premises=script.premises), work.query


def _moves_no_rows(change: Change) -> bool:
    """Spark repeats the SQL of any other statement on the steps of it that write nothing."""
    if change.effect in (Effect.RENAME, Effect.DROP):
        return True
    return change.effect is not Effect.UNKNOWN and all(flow.source == change.dataset for flow in change.flows)

"""What an attempt's writes did to the earlier contents of their datasets, as its entry says."""

from collections.abc import Sequence

from kg.model.codes import Effect, RunState
from kg.model.references import DatasetReference
from kg.sources.authored.grammar import LINE, Json
from kg.sources.authored.nodes import Context, quoted
from kg.sql.warehouse import Change

EFFECT_KEYS = ("effect", "renamed_from", "certain")
ENDS_CONTENTS = (Effect.REPLACE, Effect.DROP, Effect.RENAME, Effect.VIEW)
_FIGURES = ("snapshot", "digest", "rows", "bytes", "published")


def _named(part: Json) -> DatasetReference:
    return DatasetReference(part["namespace"], part["dataset"])


def check_effect(write: Json, context: Context) -> None:
    effect, line = write.get("effect"), write.get(LINE)
    if effect == Effect.RENAME and "renamed_from" not in write:
        context.fault(line, f"the rename to {quoted(write['dataset'])} needs the former name. Add renamed_from.")
    elif "renamed_from" in write and effect != Effect.RENAME:
        context.fault(line, "renamed_from belongs to a rename. Write effect: rename, or take it out.")
    elif "renamed_from" in write and _named(write["renamed_from"]) == _named(write):
        context.fault(line, "renamed_from is the dataset's own name. Give the name that it had before.")
    if "partition" in write and effect in (Effect.RENAME, Effect.VIEW):
        context.fault(line, f"a {effect} is of a whole dataset. Take the partition out.")
    if "certain" in write and effect not in ENDS_CONTENTS:
        context.fault(line, "certain belongs to a replace, drop, rename or view. Give that effect, or take it out.")


def check_writes(attempt: Json, context: Context) -> None:
    """An attempt's edges do not say which of two writes made them, so one that ends contents must stand alone."""
    writes = attempt.get("writes", ())
    for write in (write for write in writes if _effect(write) in ENDS_CONTENTS):
        name = quoted(write["dataset"])
        if sum(_named(other) == _named(write) for other in writes) > 1:
            mend = "List it once, with what the attempt did to it in all, or record a task for each write."
            context.fault(write.get(LINE), f"{name} is written twice, once as a {write['effect']}. {mend}")
        if write["effect"] == Effect.DROP and attempt["state"] == RunState.SUCCEEDED:
            if given := [key for key in _FIGURES if key in write]:
                context.fault(write.get(LINE), f"the drop of {name} leaves no data. Take out: {', '.join(given)}.")
            for edge in (edge for edge in attempt.get("edges", ()) if _named(edge["target"]) == _named(write)):
                context.fault(edge.get(LINE), f"this edge leads into {name}, which the attempt drops. Take it out.")


def rename_edges(attempt: Json, context: Context) -> None:
    """A rename moves the contents, and so is an edge from the former name, unless the entry lists that edge."""
    if attempt["state"] != RunState.SUCCEEDED:
        return
    for write in (write for write in attempt.get("writes", ()) if "renamed_from" in write):
        source, target = (
            {key: part[key] for key in ("namespace", "dataset")} for part in (write["renamed_from"], write)
        )
        listed = (
            (_named(edge["source"]), _named(edge["target"]))
            for edge in attempt.get("edges", ())
            if edge.get("method") in ("observed", "parsed", "manual") and "column" not in edge["source"]
        )
        if (_named(source), _named(target)) not in listed:
            edge = {"source": source, "target": target, "mode": "direct", "method": "observed", LINE: write.get(LINE)}
            attempt.setdefault("edges", []).append(edge)


def _effect(write: Json) -> Effect:
    """To replace or drop one partition is to update the table."""
    effect = Effect(write.get("effect") or Effect.UNKNOWN)
    return Effect.UPDATE if "partition" in write and effect in ENDS_CONTENTS else effect


def changes(writes: Sequence[Json]) -> list[Change]:
    """One for each write. Where a name is freed, the order matters, and is the order of the list."""
    in_order = any(_effect(write) in (Effect.DROP, Effect.RENAME) for write in writes)
    found: list[Change] = []
    for number, write in enumerate(writes, 1):
        effect, former = _effect(write), _named(write["renamed_from"]) if "renamed_from" in write else None
        # Two renames in a row that exchange two names are one swap.
        swaps = bool(found) and (found[-1].dataset, found[-1].renamed_from) == (former, _named(write))
        change = Change(
            _named(write),
            effect,
            statement=found[-1].statement if swaps else number if in_order else None,
            certain=write.get("certain", True),
            removes_rows="partition" in write and write.get("effect") in ENDS_CONTENTS,
            renamed_from=former,
        )
        found.append(change)
    return found

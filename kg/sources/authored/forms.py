"""Every key of an authored file. The reader and the JSON Schema both come from here."""

from collections.abc import Iterable
from dataclasses import replace

from kg.model.codes import (
    ActivityKind,
    CaptureMethod,
    Cause,
    Confidence,
    DefinitionState,
    Effect,
    EvidenceKind,
    Granularity,
    Mode,
    Outcome,
    RunKind,
    RunState,
    Subtype,
    World,
)
from kg.sources.authored import completion as fill
from kg.sources.authored import effects, patterns
from kg.sources.authored.grammar import (
    Choice,
    Flag,
    Form,
    Kind,
    Many,
    Name,
    Pinned,
    Settings,
    Text,
    Time,
    Whole,
)

NAME, TEXT, TIME, WHOLE = Name(), Text(), Time(), Whole()
_NAMES = Many(NAME)
# These causes are found by questions, and are never declared.
_CAUSE = Choice(cause for cause in Cause if cause not in (Cause.BOUNDARY, Cause.TOMBSTONE, Cause.FAILED_ATTEMPT))


def _about_dataset(title: str, **more: Kind) -> Form:
    """A dataset's name alone, or with more keys."""
    return Form(title, {"dataset": NAME, "namespace": NAME, **more}, ("dataset",), "dataset", (fill.dataset_namespace,))


_INTERVAL = Form("an interval", {"start": TIME, "end": TIME})
_DATASET = _about_dataset("a dataset")
_PLACE = _about_dataset("a dataset or column", snapshot=NAME, partition=NAME, column=NAME, field_id=NAME)
_EVIDENCE = Many(
    Form(
        "evidence",
        {
            "name": TEXT,
            "kind": Choice(kind for kind in EvidenceKind if kind is not EvidenceKind.REDERIVATION),
            "digest": NAME,
            "locator": TEXT,
        },
        ("name",),
        "name",
        (fill.evidence_kind,),
    )
)
_SIGNED: dict[str, Kind] = {"agent": TEXT, "date": TIME}
_ATTESTED: dict[str, Kind] = {**_SIGNED, "evidence": _EVIDENCE}
_LINK: dict[str, Kind] = {"source": _PLACE, "target": _PLACE, "mode": Choice(Mode), "subtype": Choice(Subtype)}


def _edge(methods: Iterable[CaptureMethod], **more: Kind) -> Form:
    keys = {**_LINK, "method": Choice(methods), "confidence": Choice(Confidence), "masking": Flag()}
    keys |= {"evidence": _EVIDENCE, "rule": TEXT, "supersedes": _NAMES, **more}
    hints = {"rule": "The rule by which it was inferred.", "supersedes": "The ids of the edges that it replaces."}
    return Form("an edge", keys, ("source", "target"), finish=(fill.superseded_edges, fill.one_producer), hints=hints)


_UNEVIDENCED = (CaptureMethod.DECLARED, CaptureMethod.INFERRED)
_INPUT = _about_dataset(
    "an input", snapshot=NAME, partition=NAME, digest=NAME, role=TEXT, interval=_INTERVAL, subset=TEXT
)
_STAGE: dict[str, Kind] = {"date": TIME, "digest": NAME, "visibility": TEXT}
_DECLARED = _about_dataset("a declared output", snapshot=NAME, partition=NAME, **_STAGE)
_OUTPUT = _about_dataset(
    "an output",
    snapshot=NAME,
    partition=NAME,
    **_STAGE,
    rows=WHOLE,
    bytes=WHOLE,
    effect=Choice(Effect),
    renamed_from=_DATASET,
    certain=Flag(),
    published=Many(Form("a publication", {**_STAGE, "version": NAME}, ("date",), "date")),
)
_WRITE = replace(
    _OUTPUT,
    finish=(*_OUTPUT.finish, effects.check_effect),
    hints={
        "effect": "What it did to the dataset's earlier contents. The default is unknown.",
        "renamed_from": "The former name, for a rename.",
        "certain": "False if the earlier contents may have outlasted it.",
    },
)
PIN_ITEMS: dict[str, Kind] = {
    "definition": Pinned(
        Form("a definition", {"version": NAME, "pipeline": NAME, "namespace": NAME}, ("version",), "version")
    ),
    "revision": Pinned(NAME),
    "components": Pinned(_NAMES),
    "logic": Pinned(Many(Form("pinned logic", {"component": NAME, "digest": NAME, "locator": TEXT}, ("component",)))),
    "dependencies": Pinned(Settings(telling_names=False)),
    "parameters": Pinned(Settings()),
    "configuration": Pinned(Settings()),
    "secrets": Pinned(Many(TEXT)),
    "inputs": Pinned(Many(_INPUT)),
    "interval": Pinned(_INTERVAL),
    **dict.fromkeys(("watermark", "engine", "environment", "region", "clock", "locale"), Pinned(TEXT)),
    "nondeterminism": Pinned(Many(TEXT)),
    "capturer": Pinned(TEXT),
    "world": Pinned(Choice(World)),
}
_PIN = Form(
    "a pin",
    {"sealed": TIME, **PIN_ITEMS, "others_unknown": TEXT},
    hints={
        "sealed": "When the pin was fixed. A reproducible run needs it by its start.",
        "secrets": "References to secrets, never their values.",
        "others_unknown": "Why every item that is not listed is unknown.",
    },
)
_PART_OF_A_PIN = Form("a pin", PIN_ITEMS)
_PROGRESS: dict[str, Kind] = {"state": Choice(RunState), "started": TIME, "ended": TIME}
_ATTEMPT = Form(
    "an attempt",
    {
        "task": NAME,
        "index": WHOLE,
        "sequence": WHOLE,
        "id": NAME,
        **_PROGRESS,
        "logic": NAME,
        "error_digest": NAME,
        "interval": _INTERVAL,
        "reads": Many(_INPUT),
        "declares": Many(_DECLARED),
        "writes": Many(_WRITE),
        "edges": Many(_edge(CaptureMethod)),
    },
    ("task", "state"),
    finish=(fill.end_time, effects.check_writes, effects.rename_edges, fill.edge_snapshots),
    hints={"task": "The name of its component.", "logic": "The digest of the code that it ran."},
)
_COMPONENT = Form(
    "a component",
    {
        "name": NAME,
        "classification": TEXT,
        "logic": NAME,
        "after": _NAMES,
        "inputs": Many(_DATASET),
        "outputs": Many(_DATASET),
        "edges": Many(Form("an expected edge", _LINK, ("source", "target"))),
    },
    ("name",),
    "name",
    hints={"logic": "The digest of its code.", "after": "The components that it waits for."},
)
_TAG = Form("a tag", {"name": NAME, "value": TEXT, "column": NAME}, ("name",), "name")

SECTIONS: dict[str, Form] = {
    "datasets": _about_dataset(
        "a dataset", columns=_NAMES, owners=Many(TEXT, clears=True), tags=Many(_TAG, clears=True), **_SIGNED
    ),
    "boundaries": replace(
        _about_dataset(
            "a boundary", cause=_CAUSE, reason=TEXT, id=NAME, location=TEXT, digest=NAME, columns=_NAMES, **_SIGNED
        ),
        hints={"id": "Its official id. A location or a digest is weaker."},
    ),
    "aliases": Form("an alias", {"alias": _DATASET, "of": _DATASET, **_ATTESTED}, ("alias", "of", "agent")),
    "justifications": Form(
        "a justification",
        {"write": NAME, "reason": TEXT, "control": TEXT, **_ATTESTED},
        ("write", "reason", "agent", "evidence"),
        hints={"write": "Its id, as `kg unexplained` shows it."},
    ),
    "accounts": Form(
        "an account",
        {"account": NAME, "datasets": Many(_DATASET), "reason": TEXT, "from": TIME, "until": TIME, **_ATTESTED},
        ("account", "datasets", "reason", "agent"),
        hints={"datasets": "The tables that it is expected to write to."},
    ),
    "definitions": Form(
        "a definition",
        {
            "pipeline": NAME,
            "version": NAME,
            "namespace": NAME,
            "previous": NAME,
            "state": Choice(state for state in DefinitionState if state is not DefinitionState.UNKNOWN),
            **_SIGNED,
            "components": Many(_COMPONENT),
        },
        ("pipeline", "version", "state", "agent", "date"),
        finish=(fill.owner_namespace,),
        hints={"previous": "The version that it succeeds."},
    ),
    "runs": Form(
        "a run",
        {
            "id": NAME,
            "pipeline": NAME,
            "namespace": NAME,
            "reported_by": TEXT,
            "agent": TEXT,
            **_PROGRESS,
            "kind": Choice(RunKind, for_the_gate=[*ActivityKind, "retry"]),
            "predecessor": NAME,
            "other_ids": _NAMES,
            "pin": _PIN,
            "attempts": Many(_ATTEMPT),
        },
        ("id", "pipeline"),
        finish=(
            *(fill.owner_namespace, fill.reporter, fill.end_time),
            *(fill.attempt_ids, fill.pinned_definition, fill.run_id("predecessor")),
        ),
        hints={"predecessor": "The id of the run that it follows, or unknown."},
    ),
    "states": Form(
        "a state report",
        {"run": NAME, "attempt": NAME, "state": Choice(RunState), "reported_by": TEXT, **_SIGNED},
        ("run", "state", "date"),
        finish=(fill.reporter, fill.run_id("run")),
        hints={"attempt": "The id of one of the run's attempts, if the report is about that."},
    ),
    "supplements": Form(
        "a supplement",
        {"run": NAME, "reported_by": TEXT, **_ATTESTED, "pin": _PART_OF_A_PIN},
        ("run", "pin"),
        finish=(fill.reporter, fill.run_id("run"), fill.pinned_definition),
    ),
    "quality": Form(
        "a quality result",
        {
            "run": NAME,
            "attempt": NAME,
            "activity": NAME,
            "checks": _PLACE,
            "name": TEXT,
            "metric": TEXT,
            "outcome": Choice(Outcome, for_the_gate=[*RunState, "success"]),
            "threshold": TEXT,
            "value": TEXT,
            "window": _INTERVAL,
            "evidence": _EVIDENCE,
            "date": TIME,
        },
        ("date",),
        finish=(fill.one_producer, fill.run_id("run")),
    ),
    "corrections": Form(
        "a correction",
        {
            "id": NAME,
            "dataset": NAME,
            "namespace": NAME,
            "from_snapshot": NAME,
            "to_snapshot": NAME,
            "columns": _NAMES,
            "digest": NAME,
            "rows": WHOLE,
            "reason": TEXT,
            "control": TEXT,
            "step": NAME,
            **_ATTESTED,
            "pin": _PART_OF_A_PIN,
            "edges": Many(_edge([CaptureMethod.MANUAL])),
        },
        ("dataset", "from_snapshot"),
        finish=(fill.dataset_namespace, fill.pinned_definition, fill.correcting_edges),
        hints={
            "from_snapshot": "The snapshot that was changed, or unknown.",
            "rows": "How many rows the new snapshot has.",
            "reason": "What was changed, and why.",
            "control": "What checked the change.",
            "step": "The manual step, as a perimeter recognises it.",
            "edges": "From other data that went into the change.",
        },
    ),
    "harvests": Form(
        "a harvest", {"id": NAME, **_ATTESTED, "edges": Many(_edge(m for m in CaptureMethod if m != "manual"))}
    ),
    "declarations": Form("a declaration", {"id": NAME, **_ATTESTED, "edges": Many(_edge(_UNEVIDENCED))}),
    "edges": _edge(_UNEVIDENCED, attempt=NAME, activity=NAME, **_SIGNED),
    "perimeters": Form(
        "a perimeter",
        {
            "id": NAME,
            "revision": WHOLE,
            "systems": _NAMES,
            "granularity": Many(Choice(Granularity)),
            "world": Choice(World),
            "manual_steps": _NAMES,
            "denominator": Many(replace(_PLACE, finish=(patterns.complete_member,))),
            "opaque": Many(
                Form("an opaque segment", {"entry": Many(_DATASET), "exit": Many(_DATASET), "reason": TEXT})
            ),
            "scope": Form(
                "a scope",
                {"run": NAME, "capturer": TEXT, "interval": _INTERVAL, "components": _NAMES},
                finish=(fill.run_id("run"),),
            ),
            "closes": Form(
                "what a standing perimeter closes",
                {"pipelines": _NAMES, "from": TIME, "until": TIME, "starts_empty": Flag()},
                hints={"starts_empty": "The tables that these pipelines write held nothing when the span began."},
            ),
            **_SIGNED,
        },
        finish=(fill.one_reach,),
        hints={
            "denominator": "The datasets, snapshots or columns that should have lineage. A * stands for any text.",
            "scope": "The one run that it closes.",
            "closes": "The pipelines whose runs it closes, and the span of time.",
        },
    ),
    "gaps": Form(
        "a gap",
        {
            "id": NAME,
            "dataset": NAME,
            "namespace": NAME,
            "cause": _CAUSE,
            "reason": TEXT,
            "owner": TEXT,
            "horizon": TIME,
            "date": TIME,
            "closed": TIME,
        },
        ("id",),
        finish=(fill.dataset_namespace,),
        hints={"dataset": "The dataset whose sources are hidden.", "horizon": "When it is to be closed."},
    ),
    "coverage": Form(
        "a coverage figure",
        {"perimeter": NAME, "revision": WHOLE, "covered": WHOLE, "out_of": WHOLE, **_SIGNED},
        ("date",),
    ),
}
FILE = Form(
    "a lineage file",
    {"namespace": NAME, **{name: Many(form) for name, form in SECTIONS.items()}},
    hints={"namespace": "For the datasets and pipelines in this file that name none."},
)

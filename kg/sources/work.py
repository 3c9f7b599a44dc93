"""What a source saw of one piece of work (a run, an attempt or a statement), in no tool's own terms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple, TypeAlias, TypedDict

from kg.model.codes import BAD_ENDS, ENDED_STATES, EvidenceKind, Outcome, RunState
from kg.model.documents import Document
from kg.model.references import DatasetReference, Endpoint, Evidence, Interval, Setting, Software
from kg.sql.warehouse import Change, Flow, Script

# The order in which reports of one instant are read. The worst end comes last, and so counts.
_RANK = {RunState.STARTED: 0, RunState.RUNNING: 1, RunState.SUCCEEDED: 3, RunState.CANCELLED: 4, RunState.FAILED: 5}


class Reporter(Enum):
    """What kind of program reported the work. It decides how far the reported lineage is believed."""

    ENGINE = auto()
    """It ran the queries itself, as Spark does."""
    PROGRAM = auto()
    """Any other program that reports its own work."""
    ORCHESTRATOR = auto()
    """It started the work and did not watch it, as Airflow does."""
    BUILD_TOOL = auto()
    """It repeats what a project declares, as dbt does."""


class Basis(Enum):
    """What shows that a source fed a target."""

    LISTED = auto()
    """The reporter says so, or lists only one input or one output."""
    COLUMNS = auto()
    """The reporter's column lineage."""
    PARSED = auto()
    """Our own parse of the SQL."""
    CO_OCCURRENCE = auto()
    """Nothing, but that the work lists both."""
    UNCONFIRMED = auto()
    """The reporter says so, but one end is an unconfirmed dataset, or a column that its own schema lacks."""


class Column(NamedTuple):
    dataset: DatasetReference
    name: str
    is_output: bool


class Check(NamedTuple):
    metric: str
    outcome: Outcome
    column: str | None = None
    name: str | None = None
    threshold: str | None = None
    value: str | None = None


StatedFlows: TypeAlias = Sequence[tuple[Flow, Basis]]


class Listing(TypedDict, total=False):
    """What a report says of a dataset that it lists. Each key replaces the same key of an earlier report."""

    snapshot: str | None
    exact_snapshot: str | None
    """The version by the table format's own report of the scan or the commit."""
    digest: str | None
    unconfirmed: bool
    """Only an author's own list has this dataset, or only a try that failed."""
    subset: str | None
    partitions: Sequence[str]
    rows: int | None
    bytes: int | None
    change: Change | None
    """What the reporter says that it did to this output."""
    lifecycle: str | None
    """The reporter's own word for that, in upper case."""
    dropped: bool
    former_name: DatasetReference | None
    other_names: Sequence[DatasetReference]
    columns: tuple[str, ...]
    column_paths: Sequence[str]
    """The columns with their nested fields, which are named with dots."""
    from_catalog: bool
    """The columns came from the database, and not from a project's own files."""
    materialized: str | None
    incremental: Mapping[str, str | bool] | None
    """How a build tool adds to the dataset."""
    tags: Sequence[tuple[str | None, Setting]]
    """Each with its column, or None for the whole dataset."""
    owners: tuple[str, ...]
    description: str
    column_flows: Sequence[Flow]
    lineage_columns: Sequence[str]
    """The columns that its column lineage lists, with inputs or with none."""
    stated_flows: StatedFlows | None
    """All the lineage into this dataset. Where it is given, none is worked out from the lists."""
    unpaired: bool
    """There are too many inputs and outputs to guess an edge from each input into this one."""
    checks: Sequence[Check]
    metrics: Sequence[Check]


Listings: TypeAlias = dict[DatasetReference, Listing]


@dataclass(frozen=True, eq=False)
class Report:
    """One message about the work, such as an event, a line of a log or an entry in a file of results."""

    state: RunState | None
    time: datetime
    software: Software
    document: Document
    name: str
    """What evidence calls this report. It is part of the ids of the assertions that cite it."""
    inputs: Sequence[tuple[DatasetReference, Listing]] = ()
    outputs: Sequence[tuple[DatasetReference, Listing]] = ()
    logic_digest: str | None = None

    @property
    def order(self) -> tuple[datetime, int, str]:
        return self.time, _RANK.get(self.state or RunState.UNKNOWN, 2), self.document.digest

    def evidence(self, also: Iterable["Report"] = (), kind: EvidenceKind = EvidenceKind.RUN_REPORT) -> Evidence:
        others = sorted({report.document.digest for report in also} - {self.document.digest})
        return Evidence(kind, self.name, self.document.digest, also_read=tuple(others))


def in_order(reports: Iterable[Report]) -> list[Report]:
    return sorted(reports, key=lambda report: report.order)


def listed(reports: Iterable[Report]) -> tuple[Listings, Listings]:
    """The inputs and the outputs of reports that are in order of time. Datasets add up over the reports."""
    inputs: Listings = {}
    outputs: Listings = {}
    for report in reports:
        for merged, side in ((inputs, report.inputs), (outputs, report.outputs)):
            for dataset, listing in side:
                merged.setdefault(dataset, {}).update(listing)
    return inputs, outputs


def last_try(reports: Sequence[Report]) -> Sequence[Report]:
    """The reports since a start that follows an end. A start that nothing ends may only have been sent again."""
    ends = [n for n, report in enumerate(reports) if report.state in ENDED_STATES]
    between = range(ends[0], ends[-1]) if ends else ()
    start = max((n for n in between if reports[n].state is RunState.STARTED), default=None)
    return reports if start is None else reports[max(n for n in ends if n < start) + 1 :]


def revised(reports: Iterable[Report], inputs: Listings, outputs: Listings) -> list[Report]:
    """The reports, with these keys set wherever they list one of these datasets."""
    if not (inputs or outputs):
        return list(reports)
    return [
        replace(
            report,
            inputs=[(dataset, said | inputs.get(dataset, {})) for dataset, said in report.inputs],
            outputs=[(dataset, said | outputs.get(dataset, {})) for dataset, said in report.outputs],
        )
        for report in reports
    ]


@dataclass(eq=False)
class Work:
    id: str
    namespace: str
    name: str
    reports: list[Report] = field(default_factory=list)
    """In order of time. Empty for work that only others' reports name."""
    inputs: Listings = field(default_factory=dict)
    outputs: Listings = field(default_factory=dict)

    reporter: Reporter = Reporter.PROGRAM
    tool: str = ""
    """The tool that did the work, in lower case, such as `spark`."""
    kind: str = ""
    """The tool's word for this kind of work, in upper case, such as `MODEL`."""
    project: str | None = None
    invocation: str | None = None
    """The tool's id for the command that the work is part of. Other sources may know the run by it."""
    external_ids: tuple[str, ...] = ()
    """The ids that a log may know it by, such as a warehouse's id for its query."""
    application: str | None = None
    """The id of the Spark application that it is part of."""
    full_refresh: bool = False
    """That command was told to rebuild what it would otherwise add to."""
    is_pipeline: bool = False
    is_stream: bool | None = None
    """None where no report says."""

    interval: Interval | None = None
    tags: tuple[Setting, ...] = ()
    error_digest: str | None = None
    checks: Sequence[Check] = ()

    query: str = ""
    """Its own SQL, redacted."""
    dialect: str | None = None
    sql_digest: str | None = None
    code_digest: str | None = None
    code_locator: str | None = None
    """Where the code can be found. Without one, the code is not added to the run's pin."""
    sql: str = ""
    """All the SQL that it ran, with that of its statements."""
    script: Script | None = None
    """Our parse of that SQL."""

    stated_flows: Mapping[DatasetReference, StatedFlows] | None = None
    """All its lineage, by target. Where it is given, none is worked out from the lists."""
    unpaired: tuple[tuple[DatasetReference, ...], tuple[DatasetReference, ...]] | None = None
    """Targets and sources that its stated lineage joins only through the work itself, in too many pairs to list."""
    may_list_by_hand: bool = False
    """The reporter falls back on datasets that an author declared, where it finds none itself."""
    absent_columns: Mapping[Column, Report] = field(default_factory=dict)
    """The columns that a report's lineage names and its schema lacks."""
    marked_by_hand: bool = False
    """Its only end is a success that a person set."""
    doubt: str | None = None
    """Why the success that it reports may hide a failure."""
    code_unread: bool = False
    """The reporter could not read all of the code."""
    origin: str | None = None
    """Where its outputs come from, if that is no dataset."""
    statement_reports: tuple[Report, ...] = ()
    """The reports of the statements that count as part of it."""
    corrected_by: tuple[str, ...] = ()
    """The digests of other sources' documents that corrected it."""

    @property
    def start(self) -> Report | None:
        return next((report for report in self.reports if report.state is RunState.STARTED), None)

    @property
    def end(self) -> Report | None:
        return next((report for report in reversed(self.reports) if report.state in ENDED_STATES), None)

    @property
    def deciding(self) -> Report:
        """The report that ended the work, else the latest."""
        return self.end or self.reports[-1]

    @property
    def last_ends(self) -> list[Report]:
        return [report for report in last_try(self.reports) if report.state in ENDED_STATES]

    @property
    def state(self) -> RunState:
        """A success does not undo a failure of the same try, except for a pipeline that wrote nothing itself."""
        if self.marked_by_hand or self.doubt:
            return RunState.UNKNOWN
        if (end := self.end) and end.state:
            if end.state is not RunState.SUCCEEDED or (self.is_pipeline and not self.outputs):
                return end.state
            return next((said.state for said in self.last_ends if said.state and said.state in BAD_ENDS), end.state)
        if any(report.state is RunState.RUNNING for report in self.reports):
            return RunState.RUNNING
        return RunState.STARTED if self.start else RunState.UNKNOWN

    @property
    def logic_digest(self) -> str | None:
        return self.sql_digest or self.code_digest

    @property
    def written(self) -> list[DatasetReference]:
        """The outputs that data can have gone into. A dropped table is listed as an output too."""
        return [dataset for dataset, listing in self.outputs.items() if not listing.get("dropped")]

    def reading(self, dataset: DatasetReference, column: str | None = None) -> Endpoint:
        return dataset.at(self.inputs.get(dataset, {}).get("snapshot"), column)

    def writing(self, dataset: DatasetReference, column: str | None = None) -> Endpoint:
        return dataset.at(self.outputs.get(dataset, {}).get("snapshot"), column)

    def with_datasets(
        self,
        inputs: Iterable[DatasetReference],
        outputs: Iterable[DatasetReference],
        statements: Sequence["Work"],
        revise: Callable[[DatasetReference, Listing], Listing] = lambda _, listing: listing,
    ) -> "Work":
        """The work as if its reports had listed these datasets and no others, with its statements as part of it."""
        read, wrote = dict.fromkeys(inputs), dict.fromkeys(outputs)

        def narrowed(report: Report) -> Report:
            return replace(
                report,
                inputs=[(dataset, revise(dataset, said)) for dataset, said in report.inputs if dataset in read],
                outputs=[(dataset, revise(dataset, said)) for dataset, said in report.outputs if dataset in wrote],
            )

        reports = [narrowed(report) for report in self.reports]
        of_statements = tuple(narrowed(report) for statement in statements for report in statement.reports)
        listed_inputs, listed_outputs = listed(in_order([*reports, *of_statements]))
        return replace(
            self,
            reports=reports,
            inputs={dataset: listed_inputs.get(dataset, {}) for dataset in read},
            outputs={dataset: listed_outputs.get(dataset, {}) for dataset in wrote},
            statement_reports=of_statements,
        )

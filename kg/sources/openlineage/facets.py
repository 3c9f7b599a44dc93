"""The allow-list: the facets that are read, and the parts of each. Whatever is not named here is dropped."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Required

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from kg.redaction.locations import clean_name, clean_url
from kg.redaction.text import clean_prose
from kg.sources.allowlist import Text


@lru_cache(maxsize=1024)
def _name(sent: str) -> str:
    if not (name := clean_name(sent)):
        raise ValueError("it is empty without its credentials")
    return name


Name = Annotated[Text, AfterValidator(_name)]
Url = Annotated[str, AfterValidator(clean_url)]
Count = Annotated[int, Field(ge=0, lt=2**53)]


class Identifier(TypedDict):
    namespace: Name
    name: Name


class RunId(TypedDict):
    runId: Text


class Root(TypedDict):
    run: RunId
    job: Identifier


class Parent(Root, total=False):
    root: Root


class NominalTime(TypedDict, total=False):
    nominalStartTime: Required[str]
    nominalEndTime: str


class Engine(TypedDict, total=False):
    version: Required[str]
    name: str


class Parameter(TypedDict, total=False):
    key: Required[Text]
    value: Any


class Parameters(TypedDict, total=False):
    parameters: list[Parameter]


class Named(TypedDict):
    name: Text


class Variables(TypedDict):
    environmentVariables: list[Named]


class ErrorMessage(TypedDict, total=False):
    message: Required[str]
    stackTrace: str


class ExtractionError(TypedDict, total=False):
    totalTasks: Count
    failedTasks: Count
    errors: list[Any]


class Test(TypedDict, total=False):
    name: Required[Text]
    status: Required[str]
    type: str
    expected: Any
    actual: Any


class Tests(TypedDict):
    tests: list[Test]


class Tag(TypedDict, total=False):
    key: Required[Text]
    value: Any
    source: str
    field: str


class Tags(TypedDict, total=False):
    tags: list[Tag]


class Owner(TypedDict):
    name: Name


class Ownership(TypedDict, total=False):
    owners: list[Owner]


class Documentation(TypedDict, total=False):
    description: Annotated[str, AfterValidator(clean_prose)]


class Dag(TypedDict, total=False):
    dag_id: str


class DagRun(TypedDict, total=False):
    dag_id: str
    run_id: str
    run_type: str
    clear_number: Count
    conf: Any
    dag_version_number: str
    dag_bundle_version: str


class AirflowTask(TypedDict, total=False):
    task_id: str
    operator_class: str
    inlets: Any
    outlets: Any


class TaskInstance(TypedDict, total=False):
    try_number: Count
    map_index: Annotated[int, Field(lt=2**53)]


class AirflowRun(TypedDict, total=False):
    dag: Dag
    dagRun: DagRun
    task: AirflowTask
    taskInstance: TaskInstance


class MappedTask(TypedDict):
    mapIndex: Annotated[int, Field(lt=2**53)]


class AirflowState(TypedDict, total=False):
    tasksState: dict[str, str]


class DbtRun(TypedDict, total=False):
    invocation_id: Required[Text]
    project_name: str
    project_version: str
    full_refresh: bool


class ExternalQuery(TypedDict, total=False):
    externalQueryId: Name
    source: Name


class SparkApplication(TypedDict, total=False):
    applicationId: Name


class DagTask(TypedDict, total=False):
    operator: str
    downstream_task_ids: list[str]


class AirflowJob(TypedDict, total=False):
    tasks: dict[str, DagTask]


class DbtNode(TypedDict, total=False):
    unique_id: Text


class EmissionPattern(TypedDict, total=False):
    eventContentMode: str


class JobType(TypedDict, total=False):
    processingType: str
    integration: str
    jobType: str
    emissionPattern: EmissionPattern


class Sql(TypedDict, total=False):
    query: Required[str]
    dialect: str


class SourceCode(TypedDict, total=False):
    sourceCode: Required[str]
    language: str


class SourceCodeLocation(TypedDict, total=False):
    url: Url
    repoUrl: Url
    path: Url
    version: str


class Transformation(TypedDict, total=False):
    type: Required[str]
    subtype: str
    masking: bool


class InputField(Identifier, total=False):
    field: Required[Text]
    transformations: list[Transformation]


class ColumnInputs(TypedDict, total=False):
    inputFields: list[InputField]
    transformationType: str


class ColumnLineage(TypedDict, total=False):
    fields: dict[Text, ColumnInputs]
    dataset: list[InputField]


class LineageInput(TypedDict, total=False):
    type: Required[Literal["DATASET", "JOB"]]
    namespace: Name
    name: Name
    field: Text
    transformations: list[Transformation]


class LineageField(TypedDict):
    inputs: list[LineageInput]


class DatasetLineage(TypedDict, total=False):
    inputs: list[LineageInput]
    fields: dict[Text, LineageField]


class LineageEntry(DatasetLineage, total=False):
    type: Required[Literal["DATASET", "JOB"]]
    namespace: Name
    name: Name


class JobLineage(TypedDict):
    entries: list[LineageEntry]


class SchemaField(TypedDict, total=False):
    name: Required[Text]
    type: str
    description: Any
    fields: list["SchemaField"]


class Schema(TypedDict, total=False):
    fields: list[SchemaField]


class DbtIncremental(TypedDict, total=False):
    strategy: str
    on_schema_change: str
    full_refresh: bool
    unique_key: Any
    partition_by: Any


class DbtConfig(TypedDict, total=False):
    materialized: str
    incremental: DbtIncremental


class DbtModel(TypedDict, total=False):
    config: DbtConfig


class Symlinks(TypedDict, total=False):
    identifiers: list[Identifier]


class Version(TypedDict):
    datasetVersion: Name


class IcebergReport(TypedDict, total=False):
    snapshotId: Any


class UnknownSource(TypedDict):
    """Only its presence is kept. It holds an operator's attributes, which may be secrets."""


class Lifecycle(TypedDict, total=False):
    lifecycleStateChange: Required[str]
    previousIdentifier: Identifier


class Subset(TypedDict, total=False):
    inputCondition: dict[str, Any]
    outputCondition: dict[str, Any]


class OutputStatistics(TypedDict, total=False):
    rowCount: Count
    size: Count


class Assertion(TypedDict, total=False):
    assertion: Required[Text]
    success: Required[bool]
    column: str
    name: str
    expected: Any
    actual: Any


class Assertions(TypedDict):
    assertions: list[Assertion]


# Minimum, maximum and quantiles are values of the data itself, and are left out.
class ColumnMetrics(TypedDict, total=False):
    nullCount: Count
    distinctCount: Count
    count: Count


class Metrics(TypedDict, total=False):
    rowCount: Count
    bytes: Count
    fileCount: Count
    columnMetrics: dict[Text, ColumnMetrics]


RUN_FACETS: dict[str, type] = {
    "parent": Parent,
    "nominalTime": NominalTime,
    "processing_engine": Engine,
    "executionParameters": Parameters,
    "environmentVariables": Variables,
    "errorMessage": ErrorMessage,
    "extractionError": ExtractionError,
    "test": Tests,
    "tags": Tags,
    "airflow": AirflowRun,
    "airflowDagRun": AirflowRun,
    "airflow_mappedTask": MappedTask,
    "airflowState": AirflowState,
    "unknownSourceAttribute": UnknownSource,
    "dbt_run": DbtRun,
    "externalQuery": ExternalQuery,
    "spark_applicationDetails": SparkApplication,
}
JOB_FACETS: dict[str, type] = {
    "jobType": JobType,
    "sql": Sql,
    "sourceCode": SourceCode,
    "sourceCodeLocation": SourceCodeLocation,
    "lineage": JobLineage,
    "tags": Tags,
    "ownership": Ownership,
    "airflow": AirflowJob,
    "dbt_node": DbtNode,
}
DATASET_FACETS: dict[str, type] = {
    "columnLineage": ColumnLineage,
    "lineage": DatasetLineage,
    "schema": Schema,
    "dbt_model": DbtModel,
    "symlinks": Symlinks,
    "version": Version,
    "icebergScanReport": IcebergReport,
    "icebergCommitReport": IcebergReport,
    "lifecycleStateChange": Lifecycle,
    "subset": Subset,
    "outputStatistics": OutputStatistics,
    "dataQualityAssertions": Assertions,
    "dataQualityMetrics": Metrics,
    "tags": Tags,
    "ownership": Ownership,
    "documentation": Documentation,
}
FORMER_NAMES = {"parentRun": "parent", "dataQuality": "dataQualityMetrics"}

# Facets of the specification and of the main producers that say nothing about lineage. They go without a warning,
# unless a list above names them: documentation is read of a dataset, and not of a job.
UNUSED = frozenset(
    {
        "airflow_version",
        "catalog",
        "dataSource",
        "datasetType",
        "dbt_exposures",
        "dbt_version",
        "debug",
        "documentation",
        "environment-properties",
        "hierarchy",
        "inputStatistics",
        "jobDependencies",
        "spark.logicalPlan",
        "spark_jobDetails",
        "spark_properties",
        "spark_version",
        "storage",
    }
)

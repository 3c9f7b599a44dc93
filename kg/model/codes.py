"""The code lists. A value is the code's `skos:notation` in the ontology, and its spelling in JSON."""

from enum import StrEnum


class CaptureMethod(StrEnum):
    OBSERVED = "observed"
    PARSED = "parsed"
    MANUAL = "manual"
    DECLARED = "declared"
    INFERRED = "inferred"


class Confidence(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"
    LOWEST = "lowest"


class Mode(StrEnum):
    DIRECT = "direct"
    INDIRECT = "indirect"
    UNSPECIFIED = "unspecified"


class Subtype(StrEnum):
    IDENTITY = "identity"
    TRANSFORMATION = "transformation"
    AGGREGATION = "aggregation"
    JOIN = "join"
    FILTER = "filter"
    GROUP_BY = "group-by"
    SORT = "sort"
    WINDOW = "window"
    CONDITIONAL = "conditional"
    UNSPECIFIED = "unspecified"

    @property
    def mode(self) -> Mode:
        """The one mode that this subtype belongs to."""
        if self is Subtype.UNSPECIFIED:
            return Mode.UNSPECIFIED
        return Mode.DIRECT if self in DIRECT_SUBTYPES else Mode.INDIRECT


DIRECT_SUBTYPES = (Subtype.IDENTITY, Subtype.TRANSFORMATION, Subtype.AGGREGATION)
"""In rising order: of several steps, the last in this list names the edge."""


class Granularity(StrEnum):
    DATASET = "dataset"
    PARTITION = "partition"
    FIELD = "field"


class Relation(StrEnum):
    DEPENDS_ON = "depends-on"
    CORRECTS = "corrects"


class AssertionState(StrEnum):
    ASSERTED = "asserted"
    CONFIRMED = "confirmed"
    SUPERSEDED = "superseded"
    RETRACTED = "retracted"
    TOMBSTONED = "tombstoned"


class RunState(StrEnum):
    REQUESTED = "requested"
    QUEUED = "queued"
    DISPATCHED = "dispatched"
    STARTED = "started"
    RUNNING = "running"
    RETRYING = "retrying"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed-out"
    SKIPPED = "skipped"
    UNKNOWN = "unknown"


BAD_ENDS = (RunState.FAILED, RunState.CANCELLED, RunState.TIMED_OUT)
ENDED_STATES = (RunState.SUCCEEDED, *BAD_ENDS, RunState.SKIPPED)


class Effect(StrEnum):
    REPLACE = "replace"
    APPEND = "append"
    UPDATE = "update"
    DROP = "drop"
    RENAME = "rename"
    VIEW = "view"
    UNKNOWN = "unknown"


class DefinitionState(StrEnum):
    DRAFT = "draft"
    REVIEWED = "reviewed"
    APPROVED = "approved"
    PUBLISHED = "published"
    DEPLOYED = "deployed"
    ACTIVE = "active"
    PAUSED = "paused"
    DEPRECATED = "deprecated"
    RETIRED = "retired"
    UNKNOWN = "unknown"


class RunKind(StrEnum):
    BACKFILL = "backfill"
    REPLAY = "replay"
    RERUN = "rerun"


class Level(StrEnum):
    REPRODUCIBLE = "reproducible"
    EXPLAINABLE = "explainable"


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    MEASURED = "measured"
    SKIPPED = "skipped"


class EvidenceKind(StrEnum):
    RUN_REPORT = "run-report"
    TEST_REPORT = "test-report"
    CODE = "code"
    LOG = "log"
    DOCUMENT = "document"
    TICKET = "ticket"
    REDERIVATION = "rederivation"
    NAME_MATCH = "name-match"
    SCHEDULE_ADJACENCY = "schedule-adjacency"
    CO_OCCURRENCE = "co-occurrence"


class ActivityKind(StrEnum):
    CORRECTION = "correction"
    HARVEST = "harvest"
    DECLARATION = "declaration"
    LOGGED = "logged"


class AliasKind(StrEnum):
    SYMLINK = "symlink"
    RENAME = "rename"
    STEWARD = "steward"


class DescriptionKind(StrEnum):
    COLUMNS = "columns"
    TAGS = "tags"
    OWNERSHIP = "ownership"


class IdentifierKind(StrEnum):
    OFFICIAL = "official"
    LOCATION = "location"
    DIGEST = "digest"


class Cause(StrEnum):
    BOUNDARY = "boundary"
    OPAQUE_SEGMENT = "opaque-segment"
    NO_LINEAGE_RECORDED = "no-lineage-recorded"
    UNPARSED_CODE = "unparsed-code"
    TOMBSTONE = "tombstone"
    FAILED_ATTEMPT = "failed-attempt"
    EXTERNAL_SUPPLIER = "external-supplier"
    UNINSTRUMENTED_SYSTEM = "uninstrumented-system"
    MANUAL_ENTRY = "manual-entry"
    ACCESS_RESTRICTED = "access-restricted"
    HISTORY_LOST = "history-lost"
    ORIGINAL_SOURCE = "original-source"
    OTHER = "other"


class World(StrEnum):
    OPEN = "open"
    CLOSED = "closed"


class Absence(StrEnum):
    NONE = "none"
    UNREPORTED = "unreported"

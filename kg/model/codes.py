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

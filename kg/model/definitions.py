"""The definition plane: what was intended."""

from dataclasses import dataclass
from functools import cached_property

from kg.model.codes import DefinitionState, Mode, Subtype
from kg.model.digests import Id, mint
from kg.model.record import Record
from kg.model.references import DatasetReference, Endpoint


def definition_iri(namespace: str, pipeline: str, version: str, digest: str | None = None) -> Id:
    """A producer may report two contents under one version, and froze neither. Their digests tell them apart."""
    return mint("definition", [namespace, pipeline, version, *([] if digest is None else [digest])])


def component_iri(definition: Id, name: str) -> Id:
    return mint("component", [definition, name])


@dataclass(frozen=True)
class Definition(Record):
    KIND = "definition"
    namespace: str
    pipeline: str
    version: str
    digest: str
    state: DefinitionState = DefinitionState.UNKNOWN
    version_derived: bool | None = None
    previous_definition: Id | None = None

    @cached_property
    def iri(self) -> Id:
        unfrozen = self.digest if self.state is DefinitionState.UNKNOWN else None
        return definition_iri(self.namespace, self.pipeline, self.version, unfrozen)


@dataclass(frozen=True)
class Component(Record):
    KIND = "component"
    KEY = ("in_definition", "name")
    in_definition: Id
    name: str
    classification: str | None = None
    logic_digest: str | None = None
    after: tuple[Id, ...] = ()
    expected_input: tuple[DatasetReference, ...] = ()
    expected_output: tuple[DatasetReference, ...] = ()


@dataclass(frozen=True)
class Exposure(Record):
    """A consumer outside the pipeline, such as a dashboard."""

    KIND = "exposure"
    KEY = ("in_definition", "name")
    in_definition: Id
    name: str
    expected_input: tuple[DatasetReference, ...]
    classification: str | None = None
    owner: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExpectedDerivation(Record):
    KIND = "expected"
    of_component: Id
    expected_source: Endpoint
    expected_target: Endpoint
    expected_mode: Mode = Mode.UNSPECIFIED
    expected_subtype: Subtype = Subtype.UNSPECIFIED

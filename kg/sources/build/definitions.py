"""The records of a pipeline's definition."""

from collections.abc import Iterator

from kg.model.definitions import Component, Definition, ExpectedDerivation, component_iri
from kg.model.digests import Id
from kg.model.record import Record
from kg.model.runs import StateReport
from kg.sources.facts import ComponentFacts, DefinitionFacts, Link


def definition_records(given: DefinitionFacts) -> Iterator[Record]:
    identity = given.namespace, given.pipeline, given.version, given.digest
    yield Definition(*identity, given.state, given.version_derived, given.previous)
    if given.seen:
        yield StateReport(given.iri, given.state, *given.seen)


def component_records(given: ComponentFacts) -> Iterator[Record]:
    after = tuple(component_iri(given.definition, name) for name in given.after)
    ends = tuple(given.inputs), tuple(given.outputs)
    yield (component := Component(given.definition, given.name, given.classification, given.logic_digest, after, *ends))
    for flow in given.flows:
        source, target = flow.source.at(column=flow.source_column), flow.target.at(column=flow.target_column)
        yield expected(component.iri, Link(source, target, flow.mode, flow.subtype))


def expected(component: Id, link: Link) -> ExpectedDerivation:
    return ExpectedDerivation(component, link.source, link.target, link.mode, link.subtype)

"""All the evidence about one dbt command, and what other commands of its project add to it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from kg.model.documents import Document
from kg.model.references import Software
from kg.model.times import parse_time
from kg.sources import dbtresources
from kg.sources.dbt.artifacts import CATALOG, MANIFEST, RESULTS
from kg.sources.dbt.manifest import package_of
from kg.sources.facts import AttemptFacts, RunFacts
from kg.sources.reading import Family

_FRESH = timedelta(hours=1)


def time_of(artifact: Document) -> datetime:
    return parse_time(artifact.body["generated_at"])


def software_of(artifact: Document) -> Software:
    return Software("dbt", artifact.body["schema"])


def latest(documents: Sequence[Document], kind: str) -> Document | None:
    """dbt writes its manifest twice in one command, and only the second has the compiled SQL."""
    return max((d for d in documents if d.kind == kind), key=lambda d: (time_of(d), d.digest), default=None)


@dataclass(eq=False)
class Invocation:
    id: str | None
    family: Family
    artifacts: list[Document] = field(default_factory=list)
    run: RunFacts | None = None
    """Its run, or the run of another producer that its nodes report to."""
    attempts: list[AttemptFacts] = field(default_factory=list)

    @cached_property
    def around(self) -> list[Document]:
        return [*self.family.documents, *self.family.context]

    @cached_property
    def manifest(self) -> Document | None:
        return latest(self.artifacts, MANIFEST)

    @cached_property
    def results(self) -> Document | None:
        """Only those of a command that ran something."""
        return latest([document for document in self.artifacts if document.body.get("ran")], RESULTS)

    @property
    def outcomes(self) -> Mapping[str, Mapping[str, Any]]:
        return self.results.body["results"] if self.results else {}

    @property
    def is_clone(self) -> bool:
        return bool(self.results and self.results.body["command"] == "clone")

    def has_option(self, name: str) -> bool:
        return bool(self.results and any(option["name"] == name for option in self.results.body["options"]))

    @cached_property
    def full_refresh(self) -> bool:
        works = [attempt.work for attempt in self.attempts] + ([self.run.work] if self.run else [])
        return self.has_option("full_refresh") or any(w.full_refresh and w.invocation == self.id for w in works)

    @cached_property
    def target(self) -> str | None:
        """Empty for the profile's default target, which dbt does not name. None where no run results tell."""
        return _target(latest(self.artifacts, RESULTS))

    @cached_property
    def _targets(self) -> dict[str, set[str]]:
        """Each target that the project was seen with, and the namespaces that were given for it."""
        prefix = dbtresources.project(self.project) + "#"
        found: dict[str, set[str]] = {}
        for document in (d for d in self.around if d.kind == RESULTS and (d in self.artifacts or _offers(d, prefix))):
            if (target := _target(document)) is not None:
                found.setdefault(target, set()).update(filter(None, [document.body.get("namespace")]))
        return found

    @cached_property
    def project(self) -> str:
        if self.manifest:
            return str(self.manifest.body["project"])
        if stated := next(filter(None, (attempt.work.project for attempt in self.attempts)), None):
            return stated
        packages = [name for name, _ in Counter(sorted(map(package_of, self.outcomes))).most_common()]
        return next((name for name in packages if any(self._offering(name))), packages[0] if packages else "project")

    def _offering(self, project: str) -> Iterator[Document]:
        prefix = dbtresources.project(project) + "#"
        return (document for document in self.around if document.kind != RESULTS and _offers(document, prefix))

    @cached_property
    def adapter(self) -> str | None:
        if self.manifest:
            return self.manifest.body["adapter"] or None
        stated = (attempt.work.dialect for attempt in self.attempts)
        if dialect := next(filter(None, stated), None) or self._reported_namespace:
            return str(dialect)
        return _only({d.body["adapter"] for d in self._offering(self.project) if d.kind == MANIFEST})

    @cached_property
    def _reported_namespace(self) -> str | None:
        works = [attempt.work for attempt in self.attempts]
        for side in ([work.outputs for work in works], [work.inputs for work in works]):
            if counts := Counter(sorted(dataset.namespace for datasets in side for dataset in datasets)):
                return counts.most_common(1)[0][0]
        return None

    def namespace(self, databases: set[str]) -> str:
        """Artifacts name no namespace. Another command's is taken only if it can only be that of this target."""
        given = (document.body["namespace"] for document in self.artifacts if "namespace" in document.body)
        if own := self._reported_namespace or min(given, default=None):
            return own
        others = list(self._offering(self.project))
        # Documents that make the same offer wrote to the same place, so one of them is enough.
        prefix = dbtresources.project(self.project)
        reports = {offer: d for d in others if d.kind != MANIFEST for offer in d.offers if offer.startswith(prefix)}
        runs = (run for document in reports.values() for run in self.family.facts_of([document]).runs)
        works = (work for run in runs for attempt in run.attempts for work in (attempt.work, *attempt.statements))
        first_outputs = (dataset for work in works for report in work.reports for dataset, _ in report.outputs[:1])
        reported = {dataset.namespace for dataset in first_outputs if dataset.name.partition(".")[0] in databases}
        named = {d.body["namespace"] for d in others if d.kind == MANIFEST and "namespace" in d.body}
        if len(self._targets) < 2:
            fitting = reported or named
        elif [target for target, given in self._targets.items() if not given] == [self.target]:
            # Events name no target, so theirs is the one that no other namespace was given for.
            fitting = reported.difference(*self._targets.values())
        else:
            fitting = set() if self.target is None else self._targets[self.target]
        return _only(fitting) or self.adapter or "dbt"

    def _shares_target(self, catalog: Document, namespace: str) -> bool:
        """Whether another command's catalog describes the warehouse that this command ran in."""
        others = (d for d in self.around if d.kind == RESULTS and d.body["command"] == "generate")
        results = next((d for d in others if d.body["invocation"] == catalog.body["invocation"]), None)
        if results and "namespace" in results.body and results.body["namespace"] == namespace:
            return True
        if None in (theirs := _target(results), self.target):
            return len(self._targets) < 2
        return theirs == self.target

    def catalogued(self, namespace: str) -> dict[tuple[str, ...], Mapping[str, Any]]:
        """Each table, by its name in lower case, from the catalog nearest after the command, else before.

        A table is `fresh` if its catalog was made so soon after the command that it shows what the command left.
        """
        times = [time_of(d) for d in self.artifacts if d.kind != CATALOG]
        times += [report.time for attempt in self.attempts for report in attempt.work.reports[-1:]]
        if not times:
            return {}
        now = max(times)
        near = set(dbtresources.catalogs_near(self.project, now.isoformat()))

        def distance(catalog: Document) -> tuple[bool, bool, timedelta, str]:
            time = time_of(catalog)
            return catalog.body["invocation"] != self.id, time < now, abs(time - now), catalog.digest

        catalogs = [d for d in self.around if d.kind == CATALOG and (d in self.artifacts or near & set(d.offers))]
        catalogs = [d for d in catalogs if d in self.artifacts or self._shares_target(d, namespace)]
        found: dict[tuple[str, ...], Mapping[str, Any]] = {}
        seen: list[object] = []
        for catalog in sorted(catalogs, key=distance):
            if catalog.body["tables"] in seen:
                continue
            seen.append(catalog.body["tables"])
            tables = [(tuple(map(str.lower, table["relation"])), table) for table in catalog.body["tables"]]
            # Names that differ in case alone cannot be told apart here, and so get no columns.
            counts = Counter(name for name, _ in tables)
            fresh = catalog in self.artifacts or timedelta() <= time_of(catalog) - now <= _FRESH
            found = {name: {**table, "fresh": fresh} for name, table in tables if counts[name] == 1} | found
        return found


def _offers(document: Document, prefix: str) -> bool:
    return any(offer.startswith(prefix) for offer in document.offers)


def _target(results: Document | None) -> str | None:
    return (results.body["target"] or "") if results and "target" in results.body else None


def _only(values: set[Any]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None

"""The code that ran, held against the code that was pinned or designed. Only digests of one thing are compared."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kg.model.codes import Absence, RunState
from kg.model.definitions import Component
from kg.model.grouping import grouped
from kg.model.manifests import RECORDER, TEMPLATE, PinItem
from kg.model.references import Logic, Setting
from kg.model.runs import Attempt, Run, Task
from kg.questions.pins import Conflict, PinReading, Statement
from kg.rdf.terms import LIN


def same_code(one: str, other: str) -> bool | None:
    """None where the digests were made by different algorithms, and so show nothing."""
    (algorithm, _, value), (other_algorithm, _, other_value) = (d.lower().rpartition(":") for d in (one, other))
    if algorithm and other_algorithm and algorithm != other_algorithm:
        return None
    return value == other_value


def task_name(task: Task) -> str:
    return task.name if task.index is None else f"{task.name}[{task.index}]"


@dataclass(frozen=True)
class RunCode:
    """What one run's pin and its successful attempts say of its code."""

    run: Run
    pin: PinReading
    done: list[tuple[Task, Attempt]]

    @classmethod
    def of(cls, run: Run, pin: PinReading, tries: Iterable[tuple[Task, Attempt]]) -> "RunCode":
        done = [(task, attempt) for task, attempt in tries if attempt.state is RunState.SUCCEEDED]
        # The tasks inside a sealed command run code that was made from the pinned files, and has other digests.
        return cls(run, pin, [pair for pair in done if not pin.is_of_command or pair[0].name == run.pipeline])

    @cached_property
    def _stated(self) -> dict[str, list[Statement]]:
        """The digests under each name. What events add to a pin only repeats their attempts, and is left out."""
        found = [
            (value.name, Statement(value.digest, source, at))
            for values, source, at in self.pin.sources(PinItem.LOGIC, events=False)
            for value in values
            if isinstance(value, Logic) and value.digest
        ]
        return {name: [said for _, said in pairs] for name, pairs in grouped(found, lambda pair: pair[0]).items()}

    @cached_property
    def _component_names(self) -> dict[str | None, str]:
        iris = {task.of_component for task, _ in self.done if task.of_component}
        rows = self.pin.graph.rows("properties", record=iris, property=[f"{LIN}name"])
        return {row["record"].value: row["value"].value for row in rows}

    @cached_property
    def _is_pinned_whole(self) -> bool:
        return self.pin.manifest.pin[PinItem.COMPONENTS] == [self.run.pipeline]

    def _component(self, task: Task) -> str:
        return self._component_names.get(task.of_component, task.name)

    def _names(self, task: Task, attempt: Attempt) -> Iterator[str]:
        """The names under which a pin may list a task, the most exact first."""
        yield from (task_name(task), task.name)
        yield self._component(task)
        # A pin of the pipeline as a whole covers each task that ran the whole's code.
        whole = self.run.pipeline
        digests: list[str | None] = [said.value for said in self._stated.get(whole, ())] or [None]
        if self._is_pinned_whole and attempt.logic_digest in digests:
            yield whole

    def _pinned(self, task: Task, attempt: Attempt) -> list[Statement]:
        return next((self._stated[name] for name in self._names(task, attempt) if name in self._stated), [])

    def conflicts(self) -> Iterator[Conflict]:
        """Each task that ran other code than was pinned for it, or that ran though the pin does not select it."""
        manifest, selected = self.pin.manifest, self.pin.item(PinItem.COMPONENTS)
        found: dict[str, list[Statement]] = {}
        chosen = set(selected.pinned)

        def add(item: str, pinned: list[Statement], attempt: Attempt, value: str) -> None:
            found.setdefault(item, list(pinned)).append(Statement(value, f"attempt {attempt.id}", attempt.ended_at))

        no_code = Absence.NONE in manifest.pin[PinItem.LOGIC]
        for task, attempt in self.done:
            name, ran = task_name(task), attempt.logic_digest
            pinned = (
                [Statement(Absence.NONE, "the pin", manifest.sealed_at)] if no_code else self._pinned(task, attempt)
            )
            if ran and any(same_code(ran, said.value) is False for said in pinned):
                add(f"{PinItem.LOGIC}: {name}", pinned, attempt, ran)
            if not selected.unknown and chosen.isdisjoint(self._names(task, attempt)):
                left_out = Statement(f"{task.name} is not selected", "the pin", manifest.sealed_at)
                add(f"{PinItem.COMPONENTS}: {task.name}", [left_out], attempt, f"{task.name} ran")
        return (Conflict(item, tuple(statements)) for item, statements in found.items())

    def unchecked(self) -> Iterator[str]:
        """Why a pin that lists its logic still does not vouch for the code of a task."""
        if self.pin.item(PinItem.LOGIC).unknown or Absence.NONE in self.pin.manifest.pin[PinItem.LOGIC]:
            return
        for task, attempt in self.done:
            pinned, ran = self._pinned(task, attempt), attempt.logic_digest
            if not pinned and task.name + TEMPLATE not in self._stated:
                yield f"{task.name} ran, and the pin has no digest of its code"
            elif ran and pinned and all(same_code(ran, said.value) is None for said in pinned):
                yield f"{task.name} ran code whose digest is by another algorithm than the pinned one"

    def tasks_of(self, component: Component) -> list[tuple[Task, Attempt]]:
        return self._by_component.get(component.name, [])

    @cached_property
    def _by_component(self) -> dict[str, list[tuple[Task, Attempt]]]:
        return grouped(self.done, lambda pair: self._component(pair[0]))

    def digests_of(self, component: Component) -> Iterator[tuple[str | None, Task | None]]:
        """Each digest of a component's code that its definition can be held against, with the task that ran it.

        The task is None where the pin gives the digest. The digest is None where a task's code is not known.
        """
        tries = self.tasks_of(component)
        if self._has_templates:
            # A dbt definition digests a model's template. An attempt digests the SQL that was compiled from it.
            templates = self._stated.get(component.name + TEMPLATE, [])
            yield from ((said.value, None) for said in templates)
            yield from ((None, task) for task, _ in tries if not templates)
            return
        yield from ((self._as_designed(said.value, component), None) for said in self._stated.get(component.name, ()))
        for task, attempt in tries:
            pinned = self._pinned(task, attempt)
            yield from ((self._as_designed(said.value, component), None) for said in pinned)
            if attempt.logic_digest or not pinned:
                yield self._as_designed(attempt.logic_digest, component), task

    @cached_property
    def _has_templates(self) -> bool:
        return any(name.endswith(TEMPLATE) for name in self._stated)

    def _as_designed(self, digest: str | None, component: Component) -> str | None:
        """The recorder makes one digest of all files. A definition may give that, or the digest of one of the files."""
        pin, designed = self.pin, component.logic_digest
        if not designed or RECORDER not in pin.manifest.pin[PinItem.CAPTURER]:
            return digest
        if pin.in_conflict(PinItem.DEPENDENCIES):
            return None  # A file changed while the run went on, so either version may have run.
        files = (found.value for found in pin.manifest.pin[PinItem.DEPENDENCIES] if isinstance(found, Setting))
        return designed if any(file and same_code(file, designed) for file in files) else digest

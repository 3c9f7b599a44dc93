"""Records a Python pipeline's runs as they happen. `Workspace.record` is the way in."""

from kg.model.references import Unknown
from kg.recorder.attempts import AttemptRecorder
from kg.recorder.columns import Column
from kg.recorder.data import Table
from kg.recorder.runs import RunRecorder
from kg.recorder.seal import RunOptions

__all__ = ["AttemptRecorder", "Column", "RunOptions", "RunRecorder", "Table", "Unknown"]

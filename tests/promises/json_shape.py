"""The parts of a JSON answer that programs rely on: its keys, their types, and the spelling of its codes."""

CODE_KEYS = {
    *("basis", "capture_method", "cause", "confidence", "granularity", "kind", "level", "mode", "observation"),
    *("outcome", "rule", "severity", "status", "subtype", "verdict", "world"),
}
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def key_paths(value):
    """Such as `.edges[].id`, and `.edges[].id is string` where the value is not null."""
    for path, item in _walk(value):
        if not path.endswith("[]"):
            yield path
        if item is not None:
            yield f"{path} is {TYPES[type(item)]}"


def codes(value):
    """Such as `capture_method: observed`."""
    for path, item in _walk(value):
        key = path.rpartition(".")[2]
        if key in CODE_KEYS and isinstance(item, str) and " " not in item:
            yield f"{key}: {item}"


def _walk(value, path=""):
    if path:
        yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, f"{path}[]")

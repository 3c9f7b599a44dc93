"""What is kept of Jinja: a digest of each template with its macros, and hooks as the SQL that they become."""

import re
from collections import defaultdict
from collections.abc import Mapping

from kg.model.digests import digest_json, digest_text
from kg.sources.allowlist import Json
from kg.sql.redact import redact_sql

_BEHAVIOUR = (
    *("materialized", "incremental_strategy", "unique_key", "on_schema_change", "incremental_predicates"),
    *("strategy", "updated_at", "check_cols", "hard_deletes", "sql_header", "pre-hook", "post-hook"),
    *("where", "severity", "warn_if", "error_if", "fail_calc", "column_types"),
)
_EXPRESSION = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}", re.DOTALL)
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_CALL = re.compile(r"""(ref|source)\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?\)""")
_UNRENDERED = "kg_unrendered_template"
_RUNS_SQL = re.compile(r"\brun_query\s*\(|\bcall\s+statement\b|\badapter\.(execute|add_query)\s*\(")
_WRITES_ELSEWHERE = re.compile(
    r"\b(insert\s+(into|overwrite)|(merge|copy)\s+into|delete\s+from|update(?=\s[^;]*?\bset\s+[^%}]*?=)"
    r"|create\s+(\w+\s+){0,3}?(table|view)|alter\s+table(?=[^;]*\b(rename|swap)\b))\s+(?!\s|\{\{-?\s*this\s*-?\}\})"
    r"|(?<!%)(?<!% )(?<!%- )\b(call|exec)\s+[\w{]|\bcreate_(table|view)_as\b",
    re.IGNORECASE,
)
# These macros of dbt_utils ask only which tables there are.
_LISTS_TABLES = ("get_relations_by_pattern", "get_relations_by_prefix")


def hooks_of(node: Json, when: str) -> list[str]:
    config = node.get("config") or {}
    given = config.get(f"{when}-hook") or config.get(f"{when}_hook") or []
    hooks = given if isinstance(given, list) else [given]
    # dbt runs the hooks that are outside its transaction before the other pre-hooks, and after the other post-hooks.
    hooks = sorted(hooks, key=lambda h: (isinstance(h, dict) and h.get("transaction") is False) == (when == "post"))
    texts = [hook.get("sql") if isinstance(hook, dict) else hook for hook in hooks]
    # dbt sends the header just before the model's own statement. It may define functions and set variables.
    texts += [config.get("sql_header")] * (when == "pre")
    return [text for text in texts if isinstance(text, str) and text.strip()]


class Templates:
    def __init__(self, nodes: Mapping[str, Json], macros: Mapping[str, Json], dialect: str | None) -> None:
        self._macros, self._dialect = macros, dialect
        self._closures: dict[str, str] = {}
        self._doings: dict[tuple[str, bool], tuple[bool, bool]] = {}
        self._relations: dict[tuple[str, str | None, str], list[str | None]] = defaultdict(list)
        for node in nodes.values():
            if node["resource_type"] == "source":
                self._relations["source", node.get("source_name"), node["name"]].append(node.get("relation_name"))
            elif node["resource_type"] in ("model", "seed", "snapshot") and _is_latest(node):
                for package in {None, node.get("package_name")}:
                    self._relations["ref", package, node["name"]].append(node.get("relation_name"))

    def digest(self, node: Json) -> str:
        """dbt's own checksum covers the file alone, and so misses an edit to a macro or to a project-wide hook."""
        code = node.get("raw_code") or node.get("raw_sql") or ""
        config = {key: value for key in _BEHAVIOUR if (value := (node.get("config") or {}).get(key))}
        text = code + str(config)
        # dbt adds some macros of its own to a node's list only when it runs the node.
        used = {
            macro
            for macro in (node.get("depends_on") or {}).get("macros") or ()
            if not macro.startswith("macro.dbt.") or macro.rpartition(".")[2] in text
        }
        test = (node.get("test_metadata") or {}).get("kwargs")
        return digest_json([digest_text(code), node.get("checksum"), config, test, sorted(map(self._closure, used))])

    def _closure(self, root: str) -> str:
        if root not in self._closures:
            self._closures[root] = digest_json({name: digest_text(text) for name, text in self._called(root).items()})
        return self._closures[root]

    def _called(self, root: str) -> dict[str, str]:
        """The text of a macro, and of each that it calls."""
        texts: dict[str, str] = {}
        pending = [root]
        while pending:
            if (name := pending.pop()) not in texts:
                macro = self._macros.get(name, {})
                texts[name] = macro.get("macro_sql") or ""
                pending += (macro.get("depends_on") or {}).get("macros") or ()
        return texts

    def own_sql(self, node: Json) -> str | None:
        """`reads` or `writes`, if rendering the node's template runs SQL, as `run_query` does."""
        runs, writes = self._does(node, node.get("raw_code") or node.get("raw_sql") or "")
        return ("writes" if writes else "reads") if runs else None

    def hooks_write(self, node: Json) -> bool:
        """Whether a hook that only dbt can render has, or calls, SQL that writes another table than the node's."""
        hooks = (text for when in ("pre", "post") for text in hooks_of(node, when))
        return any(self.hook(node, text) is None and self._does(node, text)[1] for text in hooks)

    def _does(self, node: Json, template: str) -> tuple[bool, bool]:
        """Whether a template and its macros run SQL, and whether they have the words of a write."""
        depends = node.get("depends_on") or {}
        roots = [name for name in depends.get("macros") or () if name.rpartition(".")[2] in template]
        found = [_words_of(template), *(self._macro_does(root, bool(depends.get("nodes"))) for root in roots)]
        return any(runs for runs, _ in found), any(writes for _, writes in found)

    def _macro_does(self, root: str, has_inputs: bool) -> tuple[bool, bool]:
        if (root, has_inputs) not in self._doings:
            # dbt's own macros ask only for metadata. A date spine asks for its length, which an input may decide.
            own = ("macro.dbt.", f"macro.dbt_{self._dialect}.")
            harmless = _LISTS_TABLES if has_inputs else (*_LISTS_TABLES, "get_intervals_between")
            called = self._called(root).items()
            found = [_words_of(text) for name, text in called if not (name.startswith(own) or name.endswith(harmless))]
            self._doings[root, has_inputs] = any(runs for runs, _ in found), any(writes for _, writes in found)
        return self._doings[root, has_inputs]

    def hook(self, node: Json, template: str) -> str | None:
        """Redacted SQL. None if the hook needs more of Jinja than `this`, `ref` and `source`."""
        if "{%" in template:
            return None
        rendered = _EXPRESSION.sub(lambda match: self._value(node, match[1]) or _UNRENDERED, _COMMENT.sub("", template))
        sql = redact_sql(rendered, self._dialect)
        return None if _UNRENDERED in sql or "{{" in sql else sql

    def _value(self, node: Json, expression: str) -> str | None:
        if call := _CALL.fullmatch(expression):
            found = self._relations.get((call[1], call[2], call[3]) if call[3] else (call[1], None, call[2]), [])
            return found[0] if len(found) == 1 else None
        own: dict[str, str | None] = {
            "this": node.get("relation_name"),
            "this.database": node.get("database"),
            "this.schema": node.get("schema"),
            **dict.fromkeys(("this.name", "this.table", "this.identifier"), node.get("alias")),
        }
        return own.get(expression)


def _words_of(template: str) -> tuple[bool, bool]:
    text = _COMMENT.sub("", template)
    return bool(_RUNS_SQL.search(text)), bool(_WRITES_ELSEWHERE.search(text))


def _is_latest(node: Json) -> bool:
    return str(node.get("version")) == str(node.get("latest_version"))

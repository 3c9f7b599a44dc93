"""Turns a manifest as dbt wrote it into the manifest as it is stored."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from kg.model.digests import digest_text
from kg.redaction.text import clean_prose, settings
from kg.sources.allowlist import Json
from kg.sources.dbt.relations import python_refs, relation_of
from kg.sources.dbt.statements import relations_read
from kg.sources.dbt.templates import Templates, hooks_of
from kg.sources.dbtresources import project_key
from kg.sql.memory import literals, redacted
from kg.sql.redact import redact_sql

TABLES = ("model", "seed", "snapshot", "source")
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_KEPT = (*TABLES, "test", "operation", "exposure")
_COLUMN = re.compile(r'[\w$]+|"[^"]+"|`[^`]+`')
_NAME = re.compile(r'(?<![\w$])[^\W\d][\w$]*|"[^"]+"|`[^`]+`|\[[^\]]+\]')


def package_of(unique_id: str) -> str:
    return unique_id.partition(".")[2].partition(".")[0]


def stored_manifest(manifest: Json, metadata: Json) -> Json:
    nodes = {**manifest["nodes"], **(manifest.get("sources") or {}), **(manifest.get("exposures") or {})}
    dialect = metadata.get("adapter_type")
    templates = Templates(nodes, manifest.get("macros") or {}, dialect)
    kept = {name: node for name, node in sorted(nodes.items()) if node["resource_type"] in _KEPT}
    groups = {group["name"]: group.get("owner") or {} for group in (manifest.get("groups") or {}).values()}
    return {
        "project": metadata.get("project_name") or _project(list(nodes), metadata.get("project_id")),
        "adapter": dialect,
        "keeps_descriptions": True,
        "nodes": {name: _node(node, templates, dialect) | _contacts(node, groups) for name, node in kept.items()},
    }


def _project(unique_ids: list[str], project_id: str | None) -> str:
    """Before dbt 1.6 a manifest gave only a digest of the project's name."""
    packages = [name for name, _ in Counter(sorted(map(package_of, unique_ids))).most_common() if name]
    return next((name for name in packages if project_key(name) == project_id), packages[0] if packages else "project")


def _node(node: Json, templates: Templates, dialect: str | None) -> Json:
    kind, config = node["resource_type"], node.get("config") or {}
    compiled = node.get("compiled_code") or node.get("compiled_sql")
    is_python = node.get("language") not in (None, "sql")
    stored: Json = {
        "kind": kind,
        "name": node["name"],
        "path": node.get("original_file_path"),
        "depends": sorted(set((node.get("depends_on") or {}).get("nodes") or ())),
        "classification": str(node.get("type") or config.get("materialized") or ""),
        "template": None if kind in ("source", "exposure") else templates.digest(node),
        "sql_digest": digest_text(compiled) if compiled else None,
        "is_python": is_python,
        "database": node.get("database"),
    }
    if compiled and not is_python and kind in ("model", "snapshot", "operation"):
        stored["sql"] = redacted(compiled, dialect)
        stored["literals"] = literals(compiled, stored["sql"], dialect)
    elif compiled and is_python:
        stored["refs"] = python_refs(compiled)
    elif compiled and kind == "test":
        stored["refs"] = [parts for parts in relations_read(redacted(compiled, dialect)) if len(parts) > 1]
    if kind in ("model", "snapshot", "operation") and not is_python:
        stored["macro_sql"] = templates.own_sql(node)
    if kind == "operation":
        codes = [node[key] for key in ("compiled_code", "compiled_sql") if isinstance(node.get(key), str)]
        stored["is_blank"] = bool(codes) and not stored.get("sql", "").strip()
    if kind == "snapshot" or config.get("materialized") == "incremental":
        stored |= _keys(config, dialect)
    if kind in TABLES:
        stored["build"] = _build(config) if kind == "model" else None
        stored["state_relation"] = relation_of(node.get("defer_relation") or {}).get("relation")
        stored |= {} if config.get("materialized") == "ephemeral" else relation_of(node)
        stored |= {when: [templates.hook(node, text) for text in hooks_of(node, when)] for when in ("pre", "post")}
        stored["hooks_write"] = templates.hooks_write(node)
        described = (
            (name, clean_prose(text)) for name, column in _columns(node) if (text := column.get("description"))
        )
        stored["column_descriptions"] = [[name, text] for name, text in described if text]
        stored["tags"] = list(_tags(node))
        stored["owner"] = [
            tag["value"] for tag in stored["tags"] if tag["name"] == "owner" and tag.get("value") and "field" not in tag
        ]
    if kind in (*TABLES, "exposure"):
        stored["description"] = clean_prose(node.get("description") or "")
    if kind == "snapshot":
        stored["added_columns"] = _snapshot_columns(config)
    elif kind == "exposure":
        stored["owner"] = [name] if (name := (node.get("owner") or {}).get("name")) else []
    elif kind == "test":
        stored["metric"] = (node.get("test_metadata") or {}).get("name")
        stored["attached"] = node.get("attached_node")
        # A test's column can be any expression, with literals in it.
        column = node.get("column_name") or ""
        stored["column"] = column.strip('"`') if _COLUMN.fullmatch(column) else None
    return {key: value for key, value in stored.items() if value}


def _contacts(node: Json, groups: Mapping[str, Json]) -> Json:
    """The addresses of an exposure's owner, or the name and the addresses of the owner of a node's group."""
    is_exposure = node["resource_type"] == "exposure"
    group = node.get("group") or (node.get("config") or {}).get("group")
    if not (is_exposure or (node["resource_type"] in TABLES and isinstance(group, str))):
        return {}
    owner = (node.get("owner") or {}) if is_exposure else groups.get(str(group), {"name": group})
    addresses = owner["email"] if isinstance(owner.get("email"), list) else [owner.get("email")]
    contacts = [clean_prose(text) for text in (None if is_exposure else owner.get("name"), *addresses) if text]
    return {"contacts": contacts} if contacts else {}


def _build(config: Json) -> Json:
    """The part of a model's config that decides what becomes of its earlier contents."""
    build = {
        "strategy": str(config.get("incremental_strategy") or ""),
        "on_schema_change": str(config.get("on_schema_change") or ""),
        "keyed": bool(config.get("unique_key")),
        "partitioned": any(map(config.get, ("partition_by", "partitioned_by", "liquid_clustered_by"))),
        "merge_clauses": any(map(config.get, ("merge_clauses", "not_matched_by_source_action"))),
        "late_binding": config.get("bind") is False,
    }
    refresh = config.get("full_refresh")
    return build if refresh is None else {**build, "full_refresh": bool(refresh)}


def _keys(config: Json, dialect: str | None) -> Json:
    """The names in the parts of a config that decide which rows stay. Each may be an expression, with literals."""

    def names(*keys: str) -> list[str]:
        given = (config.get(key) for key in keys)
        items = (item for value in given for item in (value if isinstance(value, list) else [value]))
        texts = (item.get("field") if isinstance(item, dict) else item for item in items)
        found = (_NAME.findall(redact_sql(text, dialect)) for text in texts if isinstance(text, str))
        return sorted({name.strip('"`[]') for each in found for name in each})

    compared = names("check_cols", "incremental_predicates", "predicates", "event_time")
    return {
        "unique_key": names("unique_key"),
        "compared": ["*"] if config.get("check_cols") == "all" else compared,
        "partitioned_by": names("partition_by", "partitioned_by", "liquid_clustered_by"),
        "updated_at": names("updated_at"),
    }


def _snapshot_columns(config: Json) -> list[str]:
    renamed = config.get("snapshot_meta_column_names")
    names = [*_SNAPSHOT_COLUMNS, *(["dbt_is_deleted"] if config.get("hard_deletes") == "new_record" else [])]
    return [str(renamed.get(name) or name) if isinstance(renamed, dict) else name for name in names]


def _tags(node: Json) -> Iterator[Json]:
    yield from _labels({"meta": node.get("source_meta")}, node, node.get("config") or {})
    for name, column in _columns(node):
        config = column.get("config") or {}
        if column.get("tags") or column.get("meta") or config.get("tags") or config.get("meta"):
            yield from ({**tag, "field": name} for tag in _labels(column, config))


def _columns(node: Json) -> Iterator[tuple[str, Json]]:
    for key, column in (node.get("columns") or {}).items():
        if name := (column.get("name") or key).strip('"`'):
            yield name, column


def _labels(*holders: Mapping[str, Any]) -> Iterator[Json]:
    """Tags and `meta`, which dbt keeps on a node, in its config, or in both."""
    tags: set[str] = set()
    meta: Json = {}
    for holder in holders:
        given = holder.get("tags")
        tags.update(tag for tag in (given if isinstance(given, list) else [given]) if isinstance(tag, str) and tag)
        meta |= holder["meta"] if isinstance(holder.get("meta"), dict) else {}
    yield from ({"name": tag} for tag in sorted(tags))
    yield from (setting for key in sorted(meta) if key for setting in settings(key, meta[key]))

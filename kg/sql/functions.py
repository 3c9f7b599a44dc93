"""What is known about functions beyond sqlglot's classes for them."""

from collections.abc import Iterator

from sqlglot import exp

from kg.sql.lexer import words

# One-way digests.
_MASKING = words(
    "md5 md5digest md5numberlower64 md5numberupper64 md5_hex md5_binary md5_number sha sha1 sha1digest sha2 "
    "sha2digest sha1_hex sha2_hex sha224 sha256 sha384 sha512 hash hashagg hashbytes hashtext standardhash "
    "hashtextextended ora_hash digest hmac hmac_sha256 crypt farmfingerprint cityhash64 xxhash64 "
    "murmur3 fnv_hash func_sha1 hmac_md5 hmac_sha1 hmac_sha512 sha1_binary sha2_binary siphash64"
)
# A count shows no value, yet may tell whether there was one. Ciphers count too: they hide a value or bring it back.
_MAY_MASK = words("mask checksum binary_checksum crc32 count count_big approxdistinct")
_AGGREGATES = words(
    "count_big every json_agg jsonb_agg json_object_agg jsonb_object_agg json_group_array jsonarrayagg "
    "jsonobjectagg xmlagg map_agg multimap_agg histogram product geometric_mean arbitrary collect_list "
    "collect_set list stdev stdevp var varp mean try_sum try_avg percentile checksum_agg range_agg fsum "
    "favg ratio_to_report entropy mad weighted_avg wavg geomean kahan_sum"
)
_BUILDERS = words(
    "json_build_object jsonb_build_object json_build_array jsonb_build_array jsonobject jsonarray "
    "object_construct_keep_null objectinsert struct_insert map varmap"
)
_DATE_PARTS = words("year quarter month week day hour minute second millisecond microsecond")
_POSITIONAL = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)

TABLE_FUNCTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(words("json_each jsonb_each json_each_text jsonb_each_text"), ("key", "value")),
    **dict.fromkeys(
        words(
            "json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text "
            "string_split split"
        ),
        ("value",),
    ),
    **dict.fromkeys(words("splittotable strtoksplittotable"), ("seq", "index", "value")),
    **dict.fromkeys(words("posexplode posexplodeouter"), ("pos", "col")),
    "openjson": ("key", "value", "type"),
    "flatten": ("seq", "key", "path", "index", "value", "this"),
    **dict.fromkeys(
        words(
            "explode explodeouter explode_outer inline inline_outer unnest generateseries range generator "
            "explodinggenerateseries generate_subscripts regexp_split_to_table string_to_table "
            "regexp_matches json_object_keys jsonb_object_keys jsonkeys json_to_record jsonb_to_record "
            "json_to_recordset jsonb_to_recordset jsonb_path_query json_tuple jsontable xmltable stack"
        ),
        (),
    ),
}
"""Table functions whose rows come from their arguments alone, with their columns where those are fixed."""

# In PostgreSQL's select list these give rows. Elsewhere some of the same names give one array.
_SET_RETURNING = (TABLE_FUNCTIONS.keys() - {"split", "range", "flatten"}) | words(
    "json_populate_recordset jsonb_populate_recordset jsonb_path_query_tz aclexplode ts_debug ts_parse"
)
_GENERATORS = words(
    "unnest unlist explode explodeouter explode_outer posexplode posexplodeouter posexplode_outer inline inline_outer "
    "explodinggenerateseries generate_subscripts regexp_split_to_table"
)


def name_of(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.AggFunc):
        return not isinstance(node, _POSITIONAL)
    if isinstance(node, exp.Anonymous) and (kind := exp.FUNCTION_BY_NAME.get(node.name.upper())):
        # After a dot, sqlglot does not look a function up.
        return name_of(node) in _AGGREGATES or (issubclass(kind, exp.AggFunc) and not issubclass(kind, _POSITIONAL))
    return isinstance(node, exp.Func) and name_of(node) in _AGGREGATES and not isinstance(node, exp.List)


def builds_object(node: exp.Expr) -> bool:
    return name_of(node) in _BUILDERS


def masking_of(node: exp.Expr) -> bool | None:
    """For an operator or a built-in function. The name of a user's function tells nothing."""
    name = name_of(node)
    if name in _MASKING:
        return True
    return None if name in _MAY_MASK or "crypt" in name else False


def may_be_date_part(node: exp.Column) -> bool:
    """Whether a name such as `month` stands in a call that sqlglot does not know to take a date part."""
    call = node.parent
    if node.table or node.this.args.get("quoted") or node.name.lower() not in _DATE_PARTS:
        return False
    return isinstance(call, exp.Anonymous | exp.Trunc) and name_of(call).endswith(("trunc", "diff", "add", "part"))


def is_plain_column(node: exp.Expr) -> bool:
    """Whether it is only a column's name. Most items of a select list are, and need not be searched."""
    return type(node) is exp.Column and all(part is None or type(part) is exp.Identifier for part in node.args.values())


def aggregates_rows(node: exp.Expr) -> bool:
    """Whether an expression holds an aggregate or window of its own query."""
    parts = () if is_plain_column(node) else node.walk(prune=lambda part: isinstance(part, exp.Query))
    return any(is_aggregate(part) or isinstance(part, exp.Window | exp.WithinGroup) for part in parts)


def beside_aggregates(node: exp.Expr) -> Iterator[exp.Column]:
    """The columns of an expression that stand outside its aggregates, such as the `b` of `sum(a) + b`."""

    def is_closed(part: exp.Expr) -> bool:
        return isinstance(part, exp.Query | exp.Filter | exp.WithinGroup | exp.Lambda) or is_aggregate(part)

    return (part for part in node.walk(prune=is_closed) if isinstance(part, exp.Column))


def generators_in(node: exp.Expr, dialect: str) -> Iterator[exp.Expr]:
    """The calls in an item of a select list that turn one row into any number of rows."""
    names = _GENERATORS | _SET_RETURNING if dialect in ("", "postgres", "materialize", "risingwave") else _GENERATORS
    parts = () if is_plain_column(node) else node.walk(prune=lambda part: isinstance(part, exp.Query | exp.In))
    return (part for part in parts if isinstance(part, exp.Func) and name_of(part) in names)

"""A small Spark job on Delta, Iceberg and Parquet tables, run as `job.py FOLDER JARS URL` by a Python with pyspark.

It sends its events to the URL. In the folder it leaves a copy of them, the tables, and `steps.json`, which has the
time of each step and the version that the step left its table at.
"""

import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from pyspark.sql import SparkSession

FILES = {"first": "1,10\n2,20\n", "more": "3,30\n", "fresh": "4,40\n5,50\n", "changes": "5,55\n6,60\n"}
FILES |= {"bad": "7,70\n", "late": "8,80\n"}
FAILING = "SELECT id, CAST(raise_error('CANARY-ERROR') AS INT) FROM bad"
MERGE = (
    "MERGE INTO {0} t USING changes c ON t.id = c.id "
    "WHEN MATCHED THEN UPDATE SET amount = c.amount WHEN NOT MATCHED THEN INSERT *"
)
COMPACT = "CALL ice.system.rewrite_data_files(table => 'shop.iceberg_sales', options => map('rewrite-all', 'true'))"
TABLES = {
    "delta": "default.delta_sales",
    "iceberg": "ice.shop.iceberg_sales",
    "parquet": "default.parquet_sales",
    # The listener cannot name the tables of Iceberg's JDBC catalog, so only their logs show what was written.
    "unnamed": "jdbc.shop.unnamed_sales",
}


def statements(kind, table):
    using = "iceberg" if kind == "unnamed" else kind
    yield "create", f"CREATE TABLE {table} USING {using} AS SELECT * FROM first"
    yield "append", f"INSERT INTO {table} SELECT * FROM more"
    yield "overwrite", f"INSERT OVERWRITE {table} SELECT * FROM fresh"
    if kind == "unnamed":
        return
    if kind != "parquet":
        yield "merge", MERGE.format(table)
        yield "delete", f"DELETE FROM {table} WHERE id = 4 OR CAST(amount AS STRING) = 'CANARY-PREDICATE'"
    yield "fail", f"INSERT INTO {table} {FAILING}"
    yield "append again", f"INSERT INTO {table} SELECT id + 10, amount FROM late"
    if kind != "parquet":
        yield "compact", COMPACT if kind == "iceberg" else f"OPTIMIZE {table}"
    yield "report", f"CREATE TABLE {kind}_report USING parquet AS SELECT sum(amount) AS total FROM {table}"
    # Iceberg's Hadoop catalog cannot rename.
    if kind != "iceberg":
        yield "rename", f"ALTER TABLE {table} RENAME TO {table}_kept"
        yield "read renamed", f"CREATE TABLE {kind}_copy USING parquet AS SELECT * FROM {table}_kept"


def version(folder, kind):
    """From the table's own files, since a query would send events."""
    if kind == "delta":
        return max(int(path.stem) for path in folder.glob("warehouse/*/_delta_log/*.json"))
    files = [json.loads(path.read_text()) for path in folder.glob(f"*/shop/{kind}_sales/metadata/*.metadata.json")]
    return max(files, key=lambda file: file["last-updated-ms"])["current-snapshot-id"] if files else None


def session(folder, jars, url):
    transports = "spark.openlineage.transport.transports"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": f"file:{folder}/iceberg",
        "spark.sql.catalog.jdbc": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.jdbc.type": "jdbc",
        "spark.sql.catalog.jdbc.uri": f"jdbc:sqlite:{folder}/catalog.db",
        "spark.sql.catalog.jdbc.warehouse": f"file:{folder}/jdbc",
        "spark.extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
        "spark.openlineage.namespace": "spark",
        "spark.openlineage.transport.type": "composite",
        f"{transports}.server.type": "http",
        f"{transports}.server.url": url,
        f"{transports}.server.timeoutInMillis": "60000",
        f"{transports}.copy.type": "file",
        f"{transports}.copy.location": str(folder / "events.jsonl"),
    }
    return SparkSession.builder.master("local[1]").appName("sales").config(map=settings).getOrCreate()


def main(folder, jars, url):
    spark, steps = session(folder, jars, url), []
    (folder / "in").mkdir()
    for name, rows in FILES.items():
        (folder / "in" / f"{name}.csv").write_text(rows)
        spark.read.csv(str(folder / "in" / f"{name}.csv"), "id INT, amount INT").createOrReplaceTempView(name)
    for catalog in ("ice", "jdbc"):
        spark.sql(f"CREATE NAMESPACE {catalog}.shop")
    for kind, table in TABLES.items():
        for name, sql in statements(kind, table):
            step = {"kind": kind, "step": name, "started": datetime.now(UTC).isoformat(), "failed": False}
            try:
                spark.sql(sql)
            except Exception as error:
                print(kind, name, str(error)[:500], file=sys.stderr)
                step["failed"] = True
            steps.append(step | {"ended": datetime.now(UTC).isoformat(), "version": version(folder, kind)})
            # The listener looks versions up when it gets to an event. It must not fall behind the next step.
            spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty(120_000)
            time.sleep(0.05)
    spark.stop()
    (folder / "steps.json").write_text(json.dumps(steps, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3])

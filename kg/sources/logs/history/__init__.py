"""The query histories of Snowflake, BigQuery and Databricks, as exported files."""

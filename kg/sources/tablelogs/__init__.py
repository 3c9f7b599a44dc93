"""The logs of Delta Lake and Iceberg tables. They prove that a version exists and who made it, and give no edge."""

KIND = "table-version"

"""What stewards keep in CSV, TSV and xlsx. Each row becomes an item, as if it had been written in YAML."""

"""dbt's artifacts: manifest, run results and catalog."""

"""What stewards write: YAML and sheets."""

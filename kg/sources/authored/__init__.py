"""What stewards write: YAML and sheets."""

KIND = "authored"

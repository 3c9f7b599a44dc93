# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
# The pin stays as it was sealed. These values are shown as attested, and the run stays explainable.
supplements:
  - run: sales-0131
    agent: Platform lead
    evidence: deployment log 412
    date: 2026-02-03
    pin:
      revision: 41be9a7
      region: eu-west-1

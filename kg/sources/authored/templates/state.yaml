# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
# Earlier reports stay. The latest counts, and reports that differ on the end are shown as a conflict.
states:
  - run: sales-0131
    # attempt: sales-0131/total-sales/1
    state: succeeded
    agent: Operator on call
    date: 2026-01-31T09:00:00Z

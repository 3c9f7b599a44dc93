# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

corrections:
  - id: fix-0201
    dataset: mart.sales
    from_snapshot: "7"
    to_snapshot: "8"
    columns: [total]
    reason: two totals were missing, and were typed in
    step: sales fix
    control: second approval by the head of sales
    agent: Sales analyst
    evidence: TICKET-101
    date: 2026-02-01

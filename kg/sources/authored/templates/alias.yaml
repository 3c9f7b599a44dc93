# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

aliases:
  - alias: MART.SALES
    of: mart.sales
    agent: Data steward
    evidence: TICKET-102
    date: 2026-02-02

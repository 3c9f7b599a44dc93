# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

harvests:
  - agent: Data steward
    date: 2026-02-02
    # A name-match, schedule-adjacency or co-occurrence makes the edges inferred, indirect and lowest.
    evidence: {name: the export runs right after the load, kind: schedule-adjacency}
    edges:
      - {source: mart.sales, target: partner.export}

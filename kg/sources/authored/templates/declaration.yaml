# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

declarations:
  - agent: Data steward
    evidence: interface specification 12
    date: 2026-02-02
    edges:
      - source: {dataset: mart.sales, column: total}
        target: {dataset: board.pack, column: sales}
        subtype: identity
        # supersedes: the id of an edge that this one replaces, from `kg edges`

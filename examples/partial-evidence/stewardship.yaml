# What people did and know: a fix by hand, a source that nobody can see behind, and a guess about it.
namespace: demo

corrections:
  - id: fix-0902
    dataset: mart.revenue
    from_snapshot: v8
    to_snapshot: v9
    digest: sha256:45e56db55964c2ea7d66590766543379f642ce975df6db1a730e5d88558ea6fa
    rows: 1204
    reason: fourteen rows without an amount were filled in by hand
    step: revenue fix
    control: second approval by the head of accounting
    agent: Revenue analyst
    evidence: FIN-2107
    date: 2026-09-02T11:00:00Z

boundaries:
  - dataset: vendor.drop
    cause: external-supplier
    reason: the supplier sends a file, and does not say how it is made
    id: contract-5120
    columns: [amount, vendor_ref]
    agent: Data steward
    date: 2026-08-20

harvests:
  - id: harvest-0903
    agent: Data steward
    date: 2026-09-03
    evidence: {name: column name match, kind: name-match}
    edges:
      - source: {dataset: vendor.drop, column: amount}
        target: {dataset: mart.revenue, snapshot: v9, column: amount}

perimeters:
  - id: revenue
    revision: 1
    systems: [demo]
    granularity: [dataset, field]
    world: open
    manual_steps: [revenue fix]
    denominator:
      - {dataset: mart.revenue, snapshot: v7}
      - {dataset: mart.revenue, snapshot: v8}
      - {dataset: mart.revenue, snapshot: v9}
      - vendor.drop
    agent: Data steward
    date: 2026-09-03

# Two daily runs with full manifests. The second times out once, and its output fails a check.
namespace: demo

runs:
  - id: rev-0901
    pipeline: revenue
    reported_by: warehouse listener
    state: succeeded
    started: 2026-09-01T03:00:00Z
    ended: 2026-09-01T03:10:00Z
    pin:
      sealed: 2026-09-01T03:00:00Z
      definition: 2.1.0
      revision: 41be9a7
      components: [sum-revenue]
      logic: &logic
        - component: sum-revenue
          digest: sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6
          locator: revenue/sum_revenue.sql
      parameters: {currency: EUR}
      inputs: &first-inputs
        - dataset: raw.orders
          snapshot: s41
          digest: sha256:892595dfa0c9256d917dd6390705a533afe90496f4f168d766e57bfb2c878410
        - &rates
          dataset: raw.rates
          snapshot: s17
          digest: sha256:b80f9ab9154962dc272e28b3927aa8748c29f64015d1316b1f2de7b549382d8e
      interval: {start: 2026-08-31, end: 2026-08-31}
      world: open
      <<: &platform
        dependencies: {dbapi: "2.0", tzdata: 2026a}
        configuration: {warehouse: finance}
        secrets: [vault/finance/warehouse]
        watermark: none
        engine: PostgreSQL 17.2
        environment: finance-batch image 2026.08
        region: eu-west-1
        clock: UTC
        locale: C.UTF-8
        nondeterminism: none
        capturer: warehouse listener
    attempts:
      - task: sum-revenue
        state: succeeded
        started: 2026-09-01T03:00:00Z
        ended: 2026-09-01T03:08:00Z
        logic: sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6
        reads: *first-inputs
        declares: [mart.revenue]
        writes:
          - dataset: mart.revenue
            snapshot: v7
            digest: sha256:22a706ae67234e9fce89f07dead8e03e2c9d2e3a3eafa30c86fae1508074a672
            rows: 1180
            published: {date: 2026-09-01T03:10:00Z, version: v7, visibility: finance}
        # Each edge is between the snapshots that its attempt read and wrote.
        edges: &edges
          - source: raw.orders
            target: mart.revenue
            <<: &observed {mode: direct, subtype: aggregation, method: observed, confidence: high, masking: false}
          - source: raw.rates
            target: mart.revenue
            <<: *observed
          - source: {dataset: raw.orders, column: amount}
            target: {dataset: mart.revenue, column: amount}
            <<: *observed
          - source: {dataset: raw.rates, column: rate}
            target: {dataset: mart.revenue, column: amount}
            <<: *observed

  - id: rev-0902
    pipeline: revenue
    reported_by: warehouse listener
    state: succeeded
    started: 2026-09-02T03:00:00Z
    ended: 2026-09-02T03:45:00Z
    pin:
      sealed: 2026-09-02T03:00:00Z
      definition: 2.1.0
      revision: 41be9a7
      components: [sum-revenue]
      logic: *logic
      parameters: {currency: EUR}
      inputs: &second-inputs
        - dataset: raw.orders
          snapshot: s42
          digest: sha256:e903fcd0a7b9e8f14bd1ad2540112430d3ab460037058c2487a0514f4c679159
        - *rates
      interval: {start: 2026-09-01, end: 2026-09-01}
      world: open
      <<: *platform
    attempts:
      - task: sum-revenue
        state: timed-out
        started: 2026-09-02T03:00:00Z
        ended: 2026-09-02T03:30:00Z
        logic: sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6
        reads: *second-inputs
      - task: sum-revenue
        state: succeeded
        started: 2026-09-02T03:35:00Z
        ended: 2026-09-02T03:45:00Z
        logic: sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6
        reads: *second-inputs
        declares: [mart.revenue]
        writes:
          - dataset: mart.revenue
            snapshot: v8
            digest: sha256:147e82faca64a021f4af180c2acbeaa8be6a43478105110702869e353cda8c46
            rows: 1204
        edges: *edges

quality:
  - run: rev-0902
    checks: {dataset: mart.revenue, snapshot: v8}
    name: every row has an amount
    metric: completeness
    threshold: "1.0"
    value: "0.988"
    outcome: fail
    evidence: check report 2026-09-02/17
    date: 2026-09-02T03:50:00Z

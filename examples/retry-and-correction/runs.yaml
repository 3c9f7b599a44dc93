# What ran. The writing task of R1 fails once, and its retry is a second attempt.
namespace: demo

runs:
  - id: R1
    pipeline: balance
    reported_by: warehouse listener
    state: succeeded
    started: 2026-09-01T02:00:00Z
    ended: 2026-09-01T02:20:00Z
    pin:
      sealed: 2026-09-01T02:00:00Z
      definition: 3
      revision: 7d1f0c2
      components: [check-inputs, write-balance]
      logic:
        - component: check-inputs
          digest: sha256:20f65c28671b40937c5bf23acc7c6f37e5a5ec0622e347b57685725df5ba9e50
          locator: balance/check_inputs.sql
        - component: write-balance
          digest: sha256:5751e048eb6fee3eb9bb4ea70f107f19c35863766bee5100044e52ab60d9edcf
          locator: balance/write_balance.sql
      parameters: {day: 2026-08-31}
      inputs: &inputs
        - &feed
          dataset: vendor.feed
          snapshot: s0
          digest: sha256:ec18eac8d758b1eba52d3c10d39adc6dd9806472cb4ae069635d383d9086a513
        - dataset: core.ledger
          snapshot: l1
          digest: sha256:2804bad6fe94a55f18b2b37e300919a5fd517b95aa81e95db574c0ba069a3740
      interval: {start: 2026-08-31, end: 2026-08-31}
      world: closed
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
      - task: check-inputs
        state: succeeded
        started: 2026-09-01T02:00:00Z
        ended: 2026-09-01T02:01:00Z
        logic: sha256:20f65c28671b40937c5bf23acc7c6f37e5a5ec0622e347b57685725df5ba9e50
        reads: *inputs
      - task: write-balance
        state: failed
        started: 2026-09-01T02:01:00Z
        ended: 2026-09-01T02:06:00Z
        logic: sha256:5751e048eb6fee3eb9bb4ea70f107f19c35863766bee5100044e52ab60d9edcf
        reads: *inputs
        writes:
          - {dataset: mart.balance, snapshot: partial}
      - task: write-balance
        state: succeeded
        started: 2026-09-01T02:11:00Z
        ended: 2026-09-01T02:20:00Z
        logic: sha256:5751e048eb6fee3eb9bb4ea70f107f19c35863766bee5100044e52ab60d9edcf
        reads: *inputs
        writes:
          - dataset: mart.balance
            snapshot: s1
            digest: sha256:e8bc163c82eee18733288c7d4ac636db3a6deb013ef2d37b68322be20edc45cc
            rows: 5120
        edges:
          - {source: vendor.feed, target: mart.balance, mode: direct, method: observed, confidence: high}
          - {source: core.ledger, target: mart.balance, mode: direct, method: observed, confidence: high}

  - id: R2
    pipeline: report
    reported_by: warehouse listener
    state: succeeded
    started: 2026-09-02T06:00:00Z
    ended: 2026-09-02T06:04:00Z
    pin:
      sealed: 2026-09-02T06:00:00Z
      definition: 1
      revision: 7d1f0c2
      components: [write-report]
      logic:
        - component: write-report
          digest: sha256:845e91831319e89c4d656bdb80c278ac09a7230d61e5dfd2e1b1fbb436ac8917
          locator: report/write_report.sql
      parameters: {day: 2026-08-31}
      inputs: &report-inputs
        - dataset: mart.balance
          snapshot: s2
          digest: sha256:ad328846aa18b32a335816374511cac1063c704b8c57999e51da9f908290a7a4
        - *feed
      interval: {start: 2026-08-31, end: 2026-08-31}
      world: open
      <<: *platform
    attempts:
      - task: write-report
        state: succeeded
        started: 2026-09-02T06:00:00Z
        ended: 2026-09-02T06:04:00Z
        logic: sha256:845e91831319e89c4d656bdb80c278ac09a7230d61e5dfd2e1b1fbb436ac8917
        reads: *report-inputs
        writes:
          - dataset: mart.report
            snapshot: r1
            digest: sha256:82f3e9c695dc6b8d1b11818d5701919e286de8d47f7c3eb3100c485f79e57828
            rows: 48
        edges:
          - {source: mart.balance, target: mart.report, mode: direct, method: observed, confidence: high}
          - {source: vendor.feed, target: mart.report, mode: direct, method: observed, confidence: high}

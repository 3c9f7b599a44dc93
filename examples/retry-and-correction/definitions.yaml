# What was designed.
namespace: demo

definitions:
  - pipeline: balance
    version: 3
    state: published
    agent: Finance engineering lead
    date: 2026-08-25
    components:
      - name: check-inputs
        classification: validation
        logic: sha256:20f65c28671b40937c5bf23acc7c6f37e5a5ec0622e347b57685725df5ba9e50
        inputs: [vendor.feed, core.ledger]
      - name: write-balance
        classification: sql
        logic: sha256:5751e048eb6fee3eb9bb4ea70f107f19c35863766bee5100044e52ab60d9edcf
        after: [check-inputs]
        inputs: [vendor.feed, core.ledger]
        outputs: [mart.balance]
        edges:
          - {source: vendor.feed, target: mart.balance, mode: direct}
          - {source: core.ledger, target: mart.balance, mode: direct}

  - pipeline: report
    version: 1
    state: published
    agent: Finance engineering lead
    date: 2026-08-25
    components:
      - name: write-report
        classification: sql
        logic: sha256:845e91831319e89c4d656bdb80c278ac09a7230d61e5dfd2e1b1fbb436ac8917
        inputs: [mart.balance, vendor.feed]
        outputs: [mart.report]
        edges:
          - {source: mart.balance, target: mart.report, mode: direct}
          - {source: vendor.feed, target: mart.report, mode: direct}

# What was designed. The names and digests in this example are made up.
namespace: demo

definitions:
  - pipeline: revenue
    version: 2.1.0
    state: published
    agent: Finance engineering lead
    date: 2026-08-25
    components:
      - name: sum-revenue
        classification: sql
        logic: sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6
        inputs: [raw.orders, raw.rates]
        outputs: [mart.revenue]
        edges:
          - {source: raw.orders, target: mart.revenue, subtype: aggregation}
          - {source: raw.rates, target: mart.revenue, subtype: aggregation}
          - source: {dataset: raw.orders, column: amount}
            target: {dataset: mart.revenue, column: amount}
            subtype: aggregation
          - source: {dataset: raw.rates, column: rate}
            target: {dataset: mart.revenue, column: amount}
            subtype: aggregation

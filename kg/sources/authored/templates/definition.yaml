# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

definitions:
  - pipeline: sales
    version: 1.0
    # draft, reviewed, approved, published, deployed, active, paused, deprecated or retired.
    # From published on, the components cannot change: write a new version, with `previous: 1.0`.
    state: draft
    agent: Pipeline owner
    date: 2026-01-15
    components:
      - name: total-sales
        classification: sql
        logic: sha256:digest-of-the-code
        inputs: [shop.orders]
        outputs: [mart.sales]
        edges:
          - {source: shop.orders, target: mart.sales}
          - source: {dataset: shop.orders, column: amount}
            target: {dataset: mart.sales, column: total}
            subtype: aggregation

# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

runs:
  - id: sales-0131
    pipeline: sales
    reported_by: scheduler
    state: succeeded
    started: 2026-01-31T02:00:00Z
    ended: 2026-01-31T02:10:00Z
    # Each item is a value, or none, or {unknown: the reason}. Never guess.
    pin:
      sealed: 2026-01-31T02:00:00Z
      definition: 1.0
      revision: {unknown: not filled in}
      components: [total-sales]
      logic:
        - {component: total-sales, digest: "sha256:digest-of-the-code", locator: sales/total.sql}
      dependencies: {unknown: not filled in}
      parameters: {currency: EUR}
      configuration: {unknown: not filled in}
      secrets: {unknown: not filled in}
      inputs:
        - {dataset: shop.orders, snapshot: "41", digest: "sha256:digest-of-the-input"}
      interval: {start: 2026-01-30, end: 2026-01-30}
      watermark: {unknown: not filled in}
      engine: {unknown: not filled in}
      environment: {unknown: not filled in}
      region: {unknown: not filled in}
      clock: {unknown: not filled in}
      locale: {unknown: not filled in}
      nondeterminism: {unknown: not filled in}
      capturer: scheduler
      world: open
    # A retry is one more attempt of the same task. Keep the one that failed.
    attempts:
      - task: total-sales
        state: succeeded
        started: 2026-01-31T02:00:00Z
        ended: 2026-01-31T02:08:00Z
        reads:
          - {dataset: shop.orders, snapshot: "41"}
        writes:
          - dataset: mart.sales
            snapshot: "7"
            digest: sha256:digest-of-the-output
            rows: 120
            # What became of the earlier contents: replace, append, update, drop, view, or rename with renamed_from.
            # Without it the effect is unknown, and they are taken to stay.
            effect: replace
            published: 2026-01-31T02:10:00Z
        edges:
          # The method is observed if the engine reported it, and parsed if it was read from the code that ran.
          - {source: shop.orders, target: mart.sales, method: declared}

quality:
  - run: sales-0131
    checks: {dataset: mart.sales, snapshot: "7"}
    metric: completeness
    threshold: "1.0"
    value: "0.98"
    outcome: fail
    evidence: check report 88
    date: 2026-01-31T02:15:00Z

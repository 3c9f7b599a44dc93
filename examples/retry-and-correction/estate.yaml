# Where sight ends, and what is vouched for. The names and digests in this example are made up.
namespace: demo

datasets:
  - core.holidays

boundaries:
  - dataset: vendor.feed
    cause: external-supplier
    reason: the supplier does not disclose how it is made
    id: contract-4471
    agent: Data steward
    date: 2026-08-20

perimeters:
  # Closed for one run: inside it, a missing edge means "no".
  - id: balance-R1
    revision: 1
    systems: [demo]
    granularity: [dataset]
    world: closed
    scope:
      run: R1
      capturer: warehouse listener
      interval: {start: 2026-08-31, end: 2026-08-31}
      components: [check-inputs, write-balance]
    manual_steps: [balance adjustment]
    agent: Data steward
    date: 2026-09-01

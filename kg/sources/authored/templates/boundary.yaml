# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

boundaries:
  - dataset: shop.orders
    # external-supplier, uninstrumented-system, manual-entry, access-restricted, history-lost,
    # original-source, unparsed-code or other.
    cause: uninstrumented-system
    reason: the shop reports no lineage
    # An official id is best. A location or a digest is weaker.
    id: system-17
    columns: [order_id, amount]
    agent: Data steward
    date: 2026-01-15

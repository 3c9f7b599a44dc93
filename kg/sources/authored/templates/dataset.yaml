# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

datasets:
  - dataset: shop.customers
    columns: [customer_id, email]
    owners: [Shop team]
    tags:
      - {name: pii, column: email}
    agent: Data steward
    date: 2026-01-15

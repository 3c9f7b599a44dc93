version: 2
sources:
  - name: files
    tables:
      - name: orders
        meta: {external_location: data/orders.csv}
        columns:
          - {name: amount, tags: [money]}
models:
  - name: priced
    columns:
      - {name: id, data_tests: [unique]}

# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

perimeters:
  - id: sales
    # A revision never changes. Record a change as the next one.
    revision: 1
    systems: [example]
    granularity: [dataset]
    # A closed world needs one of these two. `kg template perimeter --pipeline NAME` or `--run ID` fills it in.
    # closes: {pipelines: [...], from: ...}
    # scope: {run: ..., capturer: ..., interval: {start: ..., end: ...}, components: [...]}
    world: open
    manual_steps: [sales fix]
    # What should have lineage. Coverage is measured against it. A * stands for any text.
    denominator: [mart.sales, board.pack]
    agent: Data steward
    date: 2026-02-02

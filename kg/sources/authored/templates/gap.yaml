# Replace the values with your own, and check the file with: kg ingest --dry-run FILE
namespace: example

gaps:
  - id: gap-1
    dataset: board.pack
    cause: manual-entry
    reason: the figures are pasted in by hand
    owner: Head of reporting
    horizon: 2027-06-30
    date: 2026-02-02
    # To close it, add the day and ingest the file again:
    # closed: 2026-05-29

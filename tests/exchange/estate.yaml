# What the shipped examples lack: drift, shared logic, gaps, a declaration, and awkward names.
namespace: lab

definitions:
  - pipeline: samples
    version: 1
    state: published
    agent: Lab lead
    date: 2026-08-01
    components:
      - name: load
        logic: sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6
        inputs: [lab.intake]
        outputs: [lab.samples, lab.rejects]

runs:
  - id: L1
    pipeline: samples
    reported_by: lab listener
    state: succeeded
    started: 2026-09-05T01:00:00.250Z
    ended: 2026-09-05T01:05:00Z
    pin:
      sealed: 2026-09-05T01:00:00Z
      definition: 1
      revision: abc1234
      components: [load]
      logic:
        - component: load
          digest: sha256:1111111111111111111111111111111111111111111111111111111111111111
          locator: samples/load.sql
      inputs: none
      interval: {start: 2026-09-04, end: 2026-09-04}
      world: open
      dependencies: none
      parameters: none
      configuration: none
      secrets: none
      watermark: none
      engine: DuckDB 1.4
      environment: lab image
      region: {unknown: the scheduler does not say}
      clock: UTC
      locale: C
      nondeterminism: none
      capturer: lab listener
    attempts:
      - task: load
        state: succeeded
        started: 2026-09-05T01:00:00.250Z
        ended: 2026-09-05T01:05:00Z
        reads: [lab.intake, "=größe \"表\" \\ 🧪 } #"]
        writes:
          - {dataset: lab.samples, rows: 9007199254740}
          - lab.scratch
        edges:
          - {source: lab.intake, target: lab.samples, mode: direct, method: observed, confidence: high}
          - {source: "=größe \"表\" \\ 🧪 } #", target: lab.samples, mode: indirect, method: observed, confidence: high}

declarations:
  - id: lab-notes
    agent: Lab lead
    evidence: LAB-1
    date: 2026-09-06
    edges:
      - {source: lab.samples, target: lab.summary}
      - {source: lab.intake, target: lab.samples}
      - {source: lab.wrong, target: lab.summary}
      - {source: lab.private, target: lab.summary}

gaps:
  - {id: late, dataset: lab.intake, cause: uninstrumented-system, owner: Lab lead, horizon: 2020-06-30}
  - {id: planned, dataset: lab.summary, cause: manual-entry, owner: Lab lead, horizon: 2999-01-01}
  - {id: mended, dataset: lab.scratch, cause: other, owner: Lab lead, horizon: 2020-01-31, closed: 2020-09-01}

datasets:
  - dataset: raw.orders
    namespace: demo
    owners: [Sales]
    tags:
      - {name: pii, column: amount}
    agent: Data steward
    date: 2026-08-01

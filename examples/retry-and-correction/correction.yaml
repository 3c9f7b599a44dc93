# A person changed the data between the two runs. That is no run, and it makes a new snapshot.
namespace: demo

corrections:
  - id: C1
    dataset: mart.balance
    from_snapshot: s1
    to_snapshot: s2
    digest: sha256:ad328846aa18b32a335816374511cac1063c704b8c57999e51da9f908290a7a4
    rows: 5120
    reason: one account was booked in the wrong currency
    step: balance adjustment
    control: second approval by the head of accounting
    agent: Financial controller
    evidence: FIN-2041
    date: 2026-09-01T14:30:00Z

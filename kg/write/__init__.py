"""The one write path: documents, then records, the gate, the journal, and last the index."""

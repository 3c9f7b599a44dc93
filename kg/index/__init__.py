"""The index: anything that answers SPARQL 1.1 over one default graph."""

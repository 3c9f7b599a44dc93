"""Terms, the encoding of records as triples, and what is derived from them."""

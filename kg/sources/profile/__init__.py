"""RDF in the profile's own terms: another store's export."""

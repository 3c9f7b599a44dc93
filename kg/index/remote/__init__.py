"""A graph in a SPARQL server: requests, paging and publishing."""

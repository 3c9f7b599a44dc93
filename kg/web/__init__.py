"""The server: a receiver for events, a SPARQL endpoint, and the explorer."""

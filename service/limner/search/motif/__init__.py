"""The inverted index and the queries of motif search."""

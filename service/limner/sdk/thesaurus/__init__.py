"""Reads thesauri, from SKOS or from tables, and converts them to vocabularies."""

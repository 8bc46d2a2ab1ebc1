"""Views of a whole collection: clusters and their map, trends over time, and reuse."""

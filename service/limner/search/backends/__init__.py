"""Search backends: embedded indexes, or Elasticsearch and OpenSearch."""

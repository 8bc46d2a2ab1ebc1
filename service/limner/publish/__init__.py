"""Output formats: JSON, CSV, Web Annotations, enriched IIIF documents and images."""

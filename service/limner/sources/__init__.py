"""Reading sources: IIIF documents, directories and tables."""

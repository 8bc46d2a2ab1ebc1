"""The names of built-in plugins. The service refers to them only here, and only as defaults."""

DEFAULT_ENCODER = "embedding"
DEFAULT_CAPTIONER = "caption"
DEFAULT_MOTIF_MATCHER = "motif"
DEFAULT_REGION_DETECTOR = "picture-region"
DEFAULT_PATCH_CLASSIFIER = "print-shop"
DEFAULT_TRANSCRIBER = "ocr"
PAGE_TEXT_PLUGIN = "page-text"
DEFAULT_TREND_PLUGIN = "scene"
DEFAULT_PLUGINS = (DEFAULT_ENCODER, "medium", "scene", "object-category", "subject")

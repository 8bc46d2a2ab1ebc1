"""Generates the schemas into this directory, or into the one given as an argument."""

import json
import sys
import tempfile
from pathlib import Path

from limner.application import open_application
from limner.publish.schemas import JobView, PictureView, SearchView
from limner.sdk.vocabulary import Vocabulary
from limner.search.backends.dialects import Dialect
from limner.search.backends.server_mapping import build_index_body
from limner.settings import Settings
from limner.training.evaluation import Evaluation
from limner.web.app import create_app

MODELS = {
    "job": JobView,
    "picture": PictureView,
    "search": SearchView,
    "vocabulary": Vocabulary,
    "evaluation": Evaluation,
}

output_directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
documents = {f"{name}.schema.json": model.model_json_schema() for name, model in MODELS.items()}
documents["elasticsearch-index.json"] = build_index_body(Dialect(None), {"": 768, "caption_": 384})
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data_directory:
    app = create_app(open_application(Settings(data_dir=data_directory)))
    app.extensions["limner.warm"].wait()
    documents["openapi.json"] = app.test_client().get("/openapi.json").json
for name, document in documents.items():
    (output_directory / name).write_text(json.dumps(document, indent=1, sort_keys=True) + "\n")

"""Lays out lines of text, and runs a scripted plugin that returns them."""

import json
import re
from dataclasses import astuple
from itertools import count

from limner.sdk import Box, Text, Word
from tests.support.limner import STAFF_HEADERS

CHARACTER_WIDTH = 0.01
LINE_HEIGHT = 0.02
ROW_SPACING = 0.03


def build_line(value, row, column=0, score=0.9, *, has_words=True, height=LINE_HEIGHT):
    """Set `value` in a fixed-width font, `column` characters from the left margin."""

    def build_box(start, length):
        x = 0.1 + (column + start) * CHARACTER_WIDTH
        return Box(x, 0.1 + row * ROW_SPACING, length * CHARACTER_WIDTH, height)

    words = [
        Word(match[0], build_box(match.start(), len(match[0])), score)
        for match in re.finditer(r"\S+", value)
    ]
    return Text(value, score, build_box(0, len(value)), words=words if has_words else ())


def build_lines(*values, **options):
    return [build_line(value, row, **options) for row, value in enumerate(values)]


class ScriptedSource:
    """A public source whose every page has the texts of the latest `run_plugin`."""

    _run_numbers = count()

    def __init__(self, limner, source, plugin="scripted-lines"):
        self.limner = limner
        self.source = source
        self.plugin = plugin
        self.tag = f"{plugin}:text"

    def run_plugin(self, texts, *other_plugins):
        """Enrich the source as if a new version of the plugin had found `texts`."""
        entries = [
            (
                text.value,
                text.score,
                text.box and astuple(text.box),
                [(word.value, astuple(word.box), word.score) for word in text.words],
            )
            for text in texts
        ]
        path = self.limner.directory / f"texts-{next(self._run_numbers)}.json"
        path.write_text(json.dumps(entries))
        self.limner.update_settings(**{f"plugins__{self.plugin.replace('-', '_')}__path": path})
        plugins = ",".join([self.plugin, *other_plugins])
        assert not self.limner.enrich_sources(self.source, plugins=plugins, public=True).problems
        self.client = self.limner.create_client()
        self.picture_id = self.limner.list_pictures()[0].id
        return self

    def get_manifest(self, index=0):
        items = self.client.get("/api/v1/manifests").json["items"]
        return self.client.get(items[index]["enriched"]).json

    def list_annotations(self):
        """List the public annotations of the first canvas that are not tags."""
        page_url = self.get_manifest()["items"][0]["annotations"][-1]["id"]
        items = self.client.get(page_url).json["items"]
        return [item for item in items if item["motivation"] != "tagging"]

    def list_published_values(self):
        return [annotation["body"]["value"] for annotation in self.list_annotations()]

    def search_content(self, query, version=2, **parameters):
        uid = self.client.get("/api/v1/manifests").json["items"][0]["id"]
        url = f"/iiif/search/{version}/{uid}"
        return self.client.get(url, query_string={"q": query, **parameters}).json

    def count_word_hits(self, query, headers=None):
        parameters = {"q": query, "by": "words"}
        return len(
            self.client.get("/api/v1/search", query_string=parameters, headers=headers).json["hits"]
        )

    def post_review(self, action, status=201, **fields):
        body = {"action": action, "tag": self.tag, "pictures": [self.picture_id], **fields}
        response = self.client.post("/api/v1/reviews", json=body, headers=STAFF_HEADERS)
        assert response.status_code == status, response.text
        return response.json

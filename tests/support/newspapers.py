"""Stores pages with given regions and lines, without images or a model."""

import numpy as np

from limner.sdk import Box, Label, Plugin, Region, Tag, Text
from limner.store import change_log, recipes
from limner.store.finding_writer import PluginResult, save_results
from limner.store.findings import load_findings
from limner.store.pipeline_pictures import load_pictures_by_id
from tests.support.vectors import fill_store


class StoredPlugin(Plugin):
    version, applies_to, default_publish = "1", "images", "all"

    def analyze(self, batch):
        raise NotImplementedError


class Kinds(StoredPlugin):
    name, detects_regions = "kinds", True
    labels = tuple(map(Label, ("photograph", "comics", "advertisement", "headline")))


class Tight(StoredPlugin):
    name, detects_regions = "tight", True
    labels = (Label("picture"),)


class Loose(Tight):
    name = "loose"


class Faces(StoredPlugin):
    name = "faces"


class Reader(StoredPlugin):
    name, transcribes_text = "reader", True


def create_pages(application, page_count=1, name="gazette", **options):
    """Store pages whose canvases have 100 by 100 pixels. In a new store, the first has the ID 1."""
    fill_store(application, name, np.ones((page_count, 4)), **options)


def create_box(*percentages):
    return Box(*(value / 100 for value in percentages))


def create_region(percentages, label="picture", text=None, score=0.9):
    findings = [Tag(label, score), *([Text(text)] if text else [])]
    return Region(create_box(*percentages), score, findings)


def save_findings(application, plugin_class, findings, picture_id=1):
    """Store `findings` as the plugin's result for one picture."""
    with application.database.write() as connection:
        recipe = recipes.register_plugin(connection, plugin_class())
        picture = load_pictures_by_id(connection, [picture_id])[picture_id]
        save_results(connection, recipe, [PluginResult(picture, 1, findings)])
        change_log.mark_canvases_changed(connection, [picture.canvas_id])


def load_stored_findings(application, plugin_class, picture_id=1):
    with application.database.write() as connection:
        recipe = recipes.register_plugin(connection, plugin_class())
        return load_findings(connection, recipe, [picture_id])[picture_id]

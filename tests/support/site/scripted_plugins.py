"""Plugins that return the texts of a JSON file, so that a test can change them between runs."""

import json
from pathlib import Path
from typing import Annotated

from toy_plugins import ToyPlugin

from limner.sdk import OPERATIONAL, Box, Label, Pixels, PluginSettings, Publish, Tag, Text, Word


class ScriptedSettings(PluginSettings):
    publish: Annotated[Publish, OPERATIONAL] = "all"
    path: str = ""


def parse_text(value, score, box, words):
    word_list = [Word(word, Box(*word_box), word_score) for word, word_box, word_score in words]
    return Text(value, score, box and Box(*box), words=word_list)


class ScriptedLines(ToyPlugin):
    name = "scripted-lines"
    transcribes_text = True
    applies_to = "images"
    needs = (Pixels(longest_side=64),)
    Settings = ScriptedSettings

    def analyze_picture(self, batch, index):
        return [parse_text(*entry) for entry in json.loads(Path(self.settings.path).read_text())]


class ScriptedTexts(ScriptedLines):
    """Is no transcriber, and also has a label that is named like its texts."""

    name = "scripted-texts"
    transcribes_text = False
    labels = (Label("text"),)

    def analyze_picture(self, batch, index):
        return [Tag("text", 0.9), *super().analyze_picture(batch, index)]

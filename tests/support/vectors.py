"""Fills a store with given vectors, without images or a model."""

from limner.iiif.model import Canvas, Credits, Manifest, Painting, RemoteImage
from limner.sdk import Plugin, Tag, Text, Vector
from limner.store import catalogue, change_log, recipes, vector_spaces
from limner.store.database import iter_chunks
from limner.store.finding_writer import PluginResult, save_results
from limner.store.pipeline_pictures import load_pictures_by_canvas
from limner.store.rule_changes import add_source_rules


class PrecomputedEncoder(Plugin):
    name, version = "embedding", "given"

    def analyze(self, batch):
        raise NotImplementedError


def fill_store(application, name, vectors, *, start_index=0, public=False, version="given"):
    """Picture n is labelled n. It is tagged `even` and, one in a hundred, `rare`.

    It dates from the ten years from 1800 + n % 50, and one in seven has a text about a mill.
    """
    url = f"https://library.test/{name}"
    canvases = [
        Canvas(
            str(number),
            f"{url}/{number}",
            str(number),
            [Painting(RemoteImage(f"{url}/{number}.jpg"))],
            (100, 100),
            [("Place", "Zürich" if number % 3 else "Den Haag")],
            (1800 + number % 50, 1809 + number % 50),
        )
        for number in range(start_index, start_index + len(vectors))
    ]
    listing = catalogue.ManifestListing(
        "url", url, Manifest(url, 3, name, canvases, credits=Credits(f"https://rights.test/{name}"))
    )
    with application.database.write() as connection:
        recipe = recipes.register_plugin(
            connection, type("Given", (PrecomputedEncoder,), {"version": version})()
        )
        add_source_rules(connection, "publish", [url] if public else [], "test")
        manifest = catalogue.save_manifest(connection, listing)
        for chunk in iter_chunks(enumerate(canvases)):
            canvas_ids = catalogue.save_canvases(connection, manifest, chunk)
            pictures_by_canvas = load_pictures_by_canvas(
                connection, canvas_ids, with_metadata=False
            )
            results = []
            for canvas_id, (position, _) in zip(canvas_ids, chunk, strict=True):
                number = start_index + position
                findings = [Vector(vectors[position]), Tag("unsure", 0.1)]
                if number % 2 == 0:
                    findings.append(Tag("even", 0.9))
                if number % 100 == 0:
                    findings.append(Tag("rare", 0.6 + number / 1e7))
                if number % 7 == 0:
                    findings.append(Text("A mill"))
                results.append(PluginResult(pictures_by_canvas[canvas_id][0], 0, findings))
            save_results(connection, recipe, results)
            change_log.mark_canvases_changed(connection, canvas_ids)
        vector_spaces.switch_space_if_complete(connection, recipe)


def update_search_index(application):
    while application.search.backend.apply_changes():
        pass

"""Times the pages in Chromium: the map's frame rate, reviewing, and training a category.

STORE is a directory that `benchmarks.sizes` has built, such as SCRATCH/100000. The reviews made
in it are undone afterwards. SCENES is a directory of pictures with a `labels.csv`, which supplies
the review decisions.
"""

import argparse
import csv
import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import BrowserSession, launch_chromium
from tests.support.limner import LimnerHarness

HUMAN_SECONDS_PER_DECISION = 1.2
REVIEW_DECISION_COUNT = 120
# Zooms in for 240 frames and out for 120, and returns the timestamp of each frame.
ZOOM_SCRIPT = """async () => {
    const map = document.getElementById("map");
    const timestamps = [];
    for (let frame = 0; frame < 360; frame++) {
        const pointer = { clientX: 640 + 80 * Math.sin(frame / 30), clientY: 430 };
        map.dispatchEvent(new WheelEvent("wheel", { deltaY: frame < 240 ? -8 : 14, ...pointer }));
        timestamps.push(await new Promise(requestAnimationFrame));
    }
    return timestamps;
}"""


def measure_map(session):
    """Print the map's load time, and its frame time while zooming."""
    start_time = time.perf_counter()
    page = session.open_page("overview/map")
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    load_seconds = time.perf_counter() - start_time
    print(f"map: all thumbnails of the initial view loaded in {load_seconds:.1f} s")
    median, p95 = np.percentile(np.diff(page.evaluate(ZOOM_SCRIPT)), [50, 95])
    print(f"map, zooming in and out: frame time {median:.0f} ms, p95 {p95:.0f} ms")


def measure_reviewing(session):
    """Print the rate of keyboard decisions on the review page, then undo the decisions."""
    page = session.open_page("review/medium:photograph")
    start_time = time.perf_counter()
    for decision_count in range(1, REVIEW_DECISION_COUNT + 1):
        session.wait_for_image(page.locator(".card:focus img"))
        page.keyboard.press("y")
        _wait_until_saved(page, decision_count)
    rate = REVIEW_DECISION_COUNT * 60 / (time.perf_counter() - start_time)
    print(f"review: {rate:.0f} decisions per minute, each displayed and saved before the next")
    for _ in range(REVIEW_DECISION_COUNT):
        page.keyboard.press("u")
    _wait_until_saved(page, 0)


def measure_store_pages(chromium, store_directory):
    """Measure the map and the review page on an existing store."""
    with closing(LimnerHarness(store_directory)) as limner, limner.run_server() as server:
        session = BrowserSession(chromium, server.url).sign_in()
        measure_map(session)
        measure_reviewing(session)


def train_category(session, label, labels_by_picture_id):
    """Train and publish a model from one page of search hits and one page of uncertain pictures.

    Returns the model's name and the duration in seconds, including a reviewer's decision time.
    """
    page = session.open_page("teach")
    reviewed_ids = set()
    start_time = time.perf_counter()
    page.get_by_label("name").fill(label)
    session.click_button("Begin")
    for button_name in ("Train", "Train again"):
        expect(page.locator(".card").first).to_be_focused()
        card_count = page.locator(".card").count()
        for _ in range(card_count):
            picture_id = page.locator(".card:focus").get_attribute("data-picture")
            reviewed_ids.add(picture_id)
            page.keyboard.press("y" if labels_by_picture_id[picture_id] == label else "n")
        _wait_until_saved(page, card_count)
        session.click_and_navigate(button_name)
    model_name = re.search(r"teach/([^?]+)", page.url)[1]
    session.click_button("Tag every picture")
    expect(page.locator("#state")).to_have_text("Finished")
    session.open_page(f"teach/{model_name}").get_by_label("Publish").select_option("tags")
    session.click_and_navigate("Set")
    decision_seconds = HUMAN_SECONDS_PER_DECISION * len(reviewed_ids)
    return model_name, time.perf_counter() - start_time + decision_seconds


def measure_training(chromium, scenes_directory):
    """Train a model per label on half of the files, then enrich and evaluate the other half."""
    with (scenes_directory / "labels.csv").open() as file:
        labels_by_file = {row["file"]: row["label"] for row in csv.DictReader(file)}
    paths = [scenes_directory / name for name in sorted(labels_by_file)]

    def get_label(picture):
        return labels_by_file[Path(picture.image).name]

    with (
        tempfile.TemporaryDirectory() as directory,
        closing(LimnerHarness(Path(directory))) as limner,
    ):
        limner.run_command("enrich", *paths[0::2], "--plugins", "embedding")
        training_labels = {picture.id: get_label(picture) for picture in limner.list_pictures()}
        with limner.run_server() as server:
            session = BrowserSession(chromium, server.url).sign_in()
            results = {
                label: train_category(session, label, training_labels)
                for label in sorted(set(training_labels.values()))
            }
        model_names = [model_name for model_name, _ in results.values()]
        limner.run_command("enrich", *paths[1::2], "--plugins", ",".join(model_names))
        test_pictures = [
            picture for picture in limner.list_pictures() if picture.id not in training_labels
        ]

    total_counts = np.zeros(3, int)
    for label, (model_name, seconds) in results.items():
        predicted_ids = {
            picture.id
            for picture in test_pictures
            if any(tag.plugin == model_name and tag.published for tag in picture.tags)
        }
        expected_ids = {picture.id for picture in test_pictures if get_label(picture) == label}
        counts = (len(predicted_ids & expected_ids), len(predicted_ids), len(expected_ids))
        total_counts += counts
        print(f"  {label}, {seconds:.0f} s: {_format_counts(*counts)}")
    print(f"training: {_format_counts(*total_counts)}")


def _wait_until_saved(page, decision_count):
    expect(page.locator("#save-status")).to_have_text(f"{decision_count} saved")


def _format_counts(correct_count, predicted_count, expected_count):
    return f"{correct_count} correct of {predicted_count} predicted and {expected_count} expected"


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, metavar="STORE")
    parser.add_argument("--scenes", type=Path, metavar="SCENES")
    options = parser.parse_args()
    with launch_chromium() as chromium:
        if options.store:
            measure_store_pages(chromium, options.store.absolute())
        if options.scenes:
            measure_training(chromium, options.scenes.absolute())


if __name__ == "__main__":
    main()

"""Measures recommendations, their explanatory terms, and search with and without captions.

The data directory contains two data sets, each with its images and a labels.csv beside them:

    captions/labels.csv  file, caption (the archival title), label (fsa_bw if black and white)
    scenes/labels.csv    file, label (the scene)

File names are hexadecimal hashes. Weights were tuned on the names that start with 0 to 7, and the
other files are held out. Titles are never indexed.
"""

import argparse
import sys
import time
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image

from benchmarks.boxed_pages import read_csv_rows
from benchmarks.scores import compute_proportion, format_with_interval
from benchmarks.timing import time_command
from limner.application import open_application
from limner.sdk import Batch, PictureInfo
from limner.search.engine import Query
from limner.settings import Settings
from limner.store.records import iter_records
from limner.store.visibility import Audience
from limner_plugins.caption import Caption
from limner_plugins.caption.nouns import extract_nouns
from limner_plugins.caption_writer import CaptionWriter
from limner_plugins.caption_writer.validation import drop_incomplete_sentence

LIMNER_COMMAND = (sys.executable, "-m", "limner")
RECOMMENDATION_MODES = ("look", "caption", "auto")
SEARCH_MODES = (*RECOMMENDATION_MODES, "both")
HIT_COUNT = 10
TIMED_PICTURE_COUNT = 32


class CaptionedDataset:
    """A data set, captioned into its own store. A later run reuses the stored captions."""

    def __init__(self, directory, store_directory):
        self.directory = directory
        command = [*LIMNER_COMMAND, "enrich", directory, "--plugins", "embedding,caption"]
        timing = time_command(command, LIMNER_DATA_DIR=store_directory)
        self._application = open_application(Settings(data_dir=store_directory))
        rows_by_file = {row["file"]: row for row in read_csv_rows(directory / "labels.csv")}
        records = list(iter_records(self._application.database, Audience.STAFF))
        self.rows = {record.uid: rows_by_file[Path(record.image.path).name] for record in records}
        self.captions = {record.uid: record.texts[0].value for record in records if record.texts}
        self.held_out_uids = [uid for uid in self.captions if self.rows[uid]["file"][0] > "7"]
        print(
            f"{directory.name}: {len(self.captions)} of {len(records)} pictures captioned "
            f"in {timing.seconds:.0f} s"
        )

    def search_pictures(self, **query_fields):
        """Return the first HIT_COUNT hits of the query."""
        query = Query(limit=HIT_COUNT, **query_fields)
        return self._application.search.search_pictures(query, Audience.STAFF)

    def recommend_pictures(self, mode):
        """Return the recommendations for each captioned picture, by its UID."""
        return {uid: self.search_pictures(like=uid, by=mode) for uid in self.captions}

    def report_terms(self, recommendations, get_reference_words):
        """Print how often a result set's terms occur in `get_reference_words(row)` of its hits.

        The control assigns each result set the terms of a random one.
        """
        result_sets = list(recommendations.values())
        shuffled_sets = Random(0).sample(result_sets, len(result_sets))
        has_terms = [bool(hit.terms) for hits in result_sets for hit in hits]
        overlap = self._measure_term_overlap(result_sets, result_sets, get_reference_words)
        control = self._measure_term_overlap(result_sets, shuffled_sets, get_reference_words)
        print(
            f"    {self.directory.name}: hits with a term {compute_proportion(has_terms):.3f}; "
            f"with a term in the reference text {overlap:.3f}; shuffled control {control:.3f}"
        )

    def _measure_term_overlap(self, result_sets, term_sources, get_reference_words):
        overlaps = []
        for hits, term_source in zip(result_sets, term_sources, strict=True):
            for hit in hits:
                reference_words = get_reference_words(self.rows[hit.record.uid])
                overlaps.append(not reference_words.isdisjoint(term_source.terms))
        return compute_proportion(overlaps)


def collect_hit_uids(recommendations):
    """Return the set of recommended UIDs for each query UID."""
    return {uid: {hit.record.uid for hit in hits} for uid, hits in recommendations.items()}


def report_scene_recommendations(scenes, mode):
    """Print the fraction of recommendations that show the query's scene, and their terms."""
    recommendations = scenes.recommend_pictures(mode)
    neighbors = collect_hit_uids(recommendations)
    precisions = []
    for uid in scenes.held_out_uids:
        expected = scenes.rows[uid]["label"]
        is_same_scene = [scenes.rows[other]["label"] == expected for other in neighbors[uid]]
        precisions.append(compute_proportion(is_same_scene))
    print(f"    scenes: same class, held out {format_with_interval(np.mean, precisions)}")
    scenes.report_terms(recommendations, lambda row: set(row["label"].split()))


def report_recommendations(photographs, scenes):
    """Print the reciprocity, precision and term quality of each recommendation mode."""
    neighbors_by_mode = {}
    for mode in RECOMMENDATION_MODES:
        recommendations = photographs.recommend_pictures(mode)
        neighbors = collect_hit_uids(recommendations)
        neighbors_by_mode[mode] = neighbors
        is_reciprocal = [
            uid in neighbors.get(other, ()) for uid in neighbors for other in neighbors[uid]
        ]
        print(f"  --by {mode}: reciprocal recommendations {compute_proportion(is_reciprocal):.3f}")
        photographs.report_terms(recommendations, lambda row: set(extract_nouns(row["caption"])))
        report_scene_recommendations(scenes, mode)
    common_counts = [
        len(hit_uids & neighbors_by_mode["caption"][uid])
        for uid, hit_uids in neighbors_by_mode["look"].items()
    ]
    print(f"  hits common to look and caption: {np.mean(common_counts):.1f} of {HIT_COUNT}")


def report_title_search(photographs):
    """Print the recall of each search mode, with the held-out archival titles as queries."""
    for mode in SEARCH_MODES:
        is_retrieved = []
        for uid in photographs.held_out_uids:
            hits = photographs.search_pictures(text=photographs.rows[uid]["caption"], by=mode)
            is_retrieved.append(any(hit.record.uid == uid for hit in hits))
        recall = format_with_interval(compute_proportion, is_retrieved)
        print(f"  title search, --by {mode}: recall@{HIT_COUNT}, held out {recall}")


def time_caption_writer(writer, uids, images):
    """Return the seconds per image that `writer` takes for one batch, including resizing."""
    start_time = time.perf_counter()
    resized_images = [image.resize(writer.needs[0].compute_size(*image.size)) for image in images]
    tensors = [torch.tensor(np.asarray(image)).permute(2, 0, 1) for image in resized_images]
    with torch.inference_mode():
        writer.analyze(Batch([PictureInfo(uid) for uid in uids], tensors))
    return (time.perf_counter() - start_time) / len(images)


def generate_stock_captions(writer, images):
    """Caption one image at a time with the defaults of transformers and the model of `writer`.

    Returns the captions, the seconds per image and the model's data type.
    """
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(writer.weights.path)
    model = AutoModelForImageTextToText.from_pretrained(writer.weights.path)
    content = [{"type": "image"}, {"type": "text", "text": writer.settings.prompt}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    start_time = time.perf_counter()
    captions = []
    for image in images:
        inputs = processor(text=prompt, images=[image], return_tensors="pt")
        token_ids = model.generate(**inputs, max_new_tokens=writer.settings.token_limit)
        prompt_length = inputs["input_ids"].shape[1]
        captions.append(processor.decode(token_ids[0, prompt_length:], skip_special_tokens=True))
    return captions, (time.perf_counter() - start_time) / len(images), model.dtype


def report_title_similarity(photographs, uids, captions_by_method):
    """Print the fraction of all titles that are less similar to a caption than its picture's."""
    encoder = Caption()
    title_uids = list(photographs.captions)
    title_vectors = np.stack(
        [encoder.embed_query(photographs.rows[uid]["caption"]) for uid in title_uids]
    )
    for method_name, captions in captions_by_method.items():
        percentiles = []
        for uid, caption in zip(uids, captions, strict=True):
            similarities = title_vectors @ encoder.embed_query(caption)
            expected_similarity = similarities[title_uids.index(uid)]
            percentiles.append(compute_proportion(similarities < expected_similarity))
        print(
            f"  {method_name}: titles less similar to the caption than the picture's title "
            f"{format_with_interval(np.mean, percentiles)}"
        )


def report_stock_comparison(photographs, stock_count):
    """Compare speed and caption quality with stock transformers, on `stock_count` pictures."""
    uids = [uid for uid in photographs.held_out_uids if photographs.rows[uid]["label"] == "fsa_bw"]
    uids = uids[:TIMED_PICTURE_COUNT]
    images = [
        Image.open(photographs.directory / photographs.rows[uid]["file"]).convert("RGB")
        for uid in uids
    ]
    writer = CaptionWriter()
    writer.load(torch.device("cpu"))
    seconds = time_caption_writer(writer, uids, images)
    stock_captions, stock_seconds, dtype = generate_stock_captions(writer, images[:stock_count])
    print(
        f"time per caption: Limner {seconds:.2f} s; stock transformers in {dtype} "
        f"{stock_seconds:.1f} s; speed-up {stock_seconds / seconds:.1f}"
    )
    compared_uids = uids[:stock_count]
    captions_by_method = {
        "Limner": [photographs.captions[uid] for uid in compared_uids],
        "stock transformers": [drop_incomplete_sentence(text) or text for text in stock_captions],
    }
    report_title_similarity(photographs, compared_uids, captions_by_method)


def main():
    """Caption both data sets, then measure recommendations, search and speed."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("scratch", type=Path, help="a directory for the stores")
    parser.add_argument(
        "--stock", type=int, default=10, help="the number of captions by stock transformers"
    )
    options = parser.parse_args()
    data_directory = options.data.resolve()
    photographs = CaptionedDataset(data_directory / "captions", options.scratch / "captions")
    scenes = CaptionedDataset(data_directory / "scenes", options.scratch / "scenes")
    report_recommendations(photographs, scenes)
    report_title_search(photographs)
    if options.stock:
        report_stock_comparison(photographs, options.stock)


if __name__ == "__main__":
    main()

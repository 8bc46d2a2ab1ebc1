"""Jobs that run on separate worker processes, with real servers."""

import json
import re
import time

import pytest
import redis
import requests
from PIL import Image

from limner.pipeline.runners.rq_queues import (
    NotificationQueues,
    SharedRateLimiter,
    connect_redis,
)
from limner.store import change_log
from tests.support.iiif_server import FakeResponse, create_image, encode_image
from tests.support.limner import API_TOKEN, STAFF_HEADERS, get_nonzero_counts, wait_until
from tests.support.pages import render_woodcut
from tests.support.photographs import copy_photographs
from tests.support.services import reserve_port
from tests.support.stores import dump_tables
from tests.support.synthetic_embeddings import add_manifest, generate_class_vectors

pytestmark = pytest.mark.services


@pytest.mark.models
def test_cluster_runs_real_models_end_to_end(cluster, iiif_server, search_server, s3, tmp_path):
    cluster.environment |= s3.client_environment
    bucket = s3.create_bucket()
    cluster.update_settings(cache_url=bucket)
    files = sorted(copy_photographs(tmp_path / "samples").iterdir())
    book = iiif_server.add_manifest(
        "book",
        [iiif_server.add_canvas(file.stem, Image.open(file).convert("RGB")) for file in files],
    )
    cluster.start_worker("--queues", "fetch")
    cluster.start_worker("--queues", "analyze", "--plugins", "medium,scene,object-category,subject")
    with cluster.run_server() as server:
        api = f"{server.url}/api/v1"
        job = requests.post(
            f"{api}/jobs", json={"sources": [book], "public": True}, headers=STAFF_HEADERS
        ).headers["Location"]
        wait_until(lambda: requests.get(job, headers=STAFF_HEADERS).json()["finished"], 120)
        finished_job = requests.get(job, headers=STAFF_HEADERS).json()
        (hit,) = requests.get(f"{api}/search?q=een kat&limit=1").json()["hits"]
        document = requests.get(f"{search_server}-public/_doc/{hit['id']}").json()["_source"]
        annotations = requests.get(server.url + document["annotations"]).json()["items"]
        embedded = requests.get(f"{api}/embed?q=een kat").json()
        (exported,) = requests.get(f"{api}/export?tag=subject:cat").json()["items"]

        assert get_nonzero_counts(finished_job) == {"done": 10}
        assert hit["label"] == "chelsea"
        assert [item["tag"] for item in annotations] == document["published_tags"]
        assert set(document["published_tags"]) - {"scene:cat"} == {
            "medium:photograph",
            "subject:animal",
            "subject:cat",
            "subject:mammal",
        }
        assert embedded["space"] == exported["space"] == document["space"]
        cosine = sum(a * b for a, b in zip(embedded["vector"], exported["vector"], strict=True))
        assert cosine == pytest.approx(hit["score"], abs=1e-3)
        assert len(s3.files.ls(bucket)) == 10
        assert requests.get(f"{server.url}/iiif/thumbnails/{hit['id']}.jpg").ok
    assert "FAILED" not in cluster.run_command("doctor", "--plugins", "medium").stdout


def test_web_process_builds_own_motif_index_from_worker_results(
    cluster, jobs, books, search_server, tmp_path
):
    cluster.update_settings(cache_url=tmp_path / "cache")
    cluster.start_worker("--queues", "fetch")
    cluster.start_worker("--queues", "analyze", "--plugins", "motif")
    job = jobs.wait_for_job(jobs.submit_job(*books.values(), plugins="motif"))
    assert get_nonzero_counts(job) == {"done": 4}
    cluster.update_settings(data_dir=tmp_path / "web")
    web = cluster.create_client()
    woodcut = encode_image(render_woodcut("astronaut"))
    hits = web.post("/api/v1/search/motif", data=woodcut, headers=STAFF_HEADERS).json["hits"]

    assert sorted(hit["year"] for hit in hits) == [1650, 1700, 1720]
    assert web.get(f"/api/v1/pictures/{hits[0]['id']}/motif/{hits[1]['id']}.jpg").status_code == 200
    assert web.post("/api/v1/reuse", headers=STAFF_HEADERS).json == {"matched": 5, "waiting": 0}
    assert [len(item["pictures"]) for item in web.get("/api/v1/reuse").json["items"]] == [3]


def test_job_runs_across_separate_plugin_pools(cluster, iiif_server, jobs):
    job = jobs.submit_job(
        iiif_server.add_manifest("b", [iiif_server.add_canvas("p", create_image("quarters"))]),
        plugins="describe,halves",
    )
    cluster.start_worker("--queues", "analyze", "--plugins", "describe")
    assert jobs.get_job(job)["waiting_for"].startswith("No live worker has the plugin halves")
    cluster.start_worker("--queues", "analyze", "--plugins", "halves")
    assert jobs.get_job(job)["waiting_for"].startswith("No live worker fetches")
    cluster.start_worker("--queues", "fetch")

    assert get_nonzero_counts(jobs.wait_for_job(job)) == {"done": 1}
    assert [picture.texts[0].value for picture in cluster.list_pictures()] == [
        "A other picture",
        "A green picture",
        "A red picture",
    ]
    assert len([path for path in iiif_server.image_requests if "/full/" in path]) == 1


def test_only_analysis_workers_need_plugin_installed(cluster, iiif_server, tmp_path):
    (tmp_path / "site/extra-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "site/extra-1.dist-info/entry_points.txt").write_text(
        "[limner.plugins]\nextra = extra:Extra\n"
    )
    (tmp_path / "site/extra.py").write_text(
        "from toy_plugins import Colour\nclass Extra(Colour): name = 'extra'\n"
    )
    cluster.update_settings(plugins__extra__score=0.7)
    cluster.start_worker("--queues", "fetch")
    cluster.environment["PYTHONPATH"] = str(tmp_path / "site")
    cluster.start_worker("--queues", "analyze", "--plugins", "extra")
    del cluster.environment["PYTHONPATH"]

    job = cluster.run_json_command("enrich", iiif_server.add_book(), "--plugins", "extra")
    assert get_nonzero_counts(job) == {"done": 3}
    assert cluster.list_pictures()[0].tags[0].score == 0.7
    assert (
        "Unknown plugin"
        in cluster.run_command(
            "enrich", iiif_server.add_book(), "--plugins", "extar", status=2
        ).stderr
    )


def test_large_job_does_not_block_small_job(cluster, iiif_server, jobs, redis_server):
    cluster.update_settings(plugins__colour__delay=0.05)
    worker = cluster.start_worker("--plugins", "colour")
    image = create_image(size=(64, 48))
    large_job_id = jobs.submit_job(
        iiif_server.add_manifest(
            "huge", [iiif_server.add_canvas(f"p{n}", image) for n in range(3000)]
        )
    )
    wait_until(lambda: jobs.get_done_count(large_job_id))

    assert get_nonzero_counts(jobs.wait_for_job(jobs.submit_job(iiif_server.add_book()), 40)) == {
        "done": 3
    }
    with cluster.open_application().database.read() as connection:
        queues = NotificationQueues(
            redis.Redis.from_url(redis_server.url), change_log.get_store_id(connection)
        )
    queue = queues.get_queue("analyze-colour")
    notifications = wait_until(
        lambda: [
            notification for notification in queue.get_jobs() if large_job_id in notification.id
        ]
    )
    assert [json.loads(notification.data)[2] for notification in notifications] == [[large_job_id]]
    assert jobs.get_job(large_job_id)["seconds_left"] > 0
    metrics = jobs.client.get("/metrics", headers=STAFF_HEADERS).text
    assert re.search(r'limner_queue_depth\{queue="colour"\} [1-9]', metrics)

    def is_idle():
        before = len(iiif_server.requests), len(cluster.list_pictures())
        time.sleep(2)
        return before == (len(iiif_server.requests), len(cluster.list_pictures()))

    assert jobs.post_action(large_job_id, "cancel")["state"] == "cancelled"
    assert wait_until(is_idle, 20)
    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert {"job": large_job_id, "message": "Job started"}.items() <= next(
        line for line in lines if "job" in line
    ).items()
    assert {line["level"] for line in lines} == {"INFO"}


def test_host_rate_limit_applies_across_workers(cluster, iiif_server, jobs):
    cluster.update_settings(host_rate=20)
    for _ in range(3):
        cluster.start_worker("--plugins", "colour")
    book = iiif_server.add_book(colours=["red"] * 100)
    start_time = time.monotonic()

    assert get_nonzero_counts(jobs.wait_for_job(jobs.submit_job(book))) == {"done": 100}
    assert iiif_server.requests[-1].time - start_time >= 100 / 20


def test_failures_are_retried_over_http(cluster, iiif_server, jobs):
    cluster.start_worker("--plugins", "colour,missing")
    iiif_server.queued_responses["/image/book-1"] = [FakeResponse(404)] * 3
    job = jobs.submit_job(iiif_server.add_book())

    assert get_nonzero_counts(jobs.wait_for_job(job)) == {"done": 2, "failed": 1}
    retry_id = jobs.post_action(job, "retry")["id"]
    assert get_nonzero_counts(jobs.wait_for_job(retry_id)) == {"done": 1}
    assert "Nothing failed" in jobs.post_action(retry_id, "retry")["detail"]


def test_function_named_in_redis_is_never_called(
    cluster, iiif_server, jobs, redis_server, tmp_path
):
    with cluster.open_application().database.read() as connection:
        queues = NotificationQueues(
            redis.Redis.from_url(redis_server.url), change_log.get_store_id(connection)
        )
    queues.get_queue("fetch").enqueue("os.mkdir", str(tmp_path / "made"))
    cluster.start_worker("--plugins", "colour")

    assert get_nonzero_counts(jobs.wait_for_job(jobs.submit_job(iiif_server.add_book()))) == {
        "done": 3
    }
    assert not (tmp_path / "made").exists()


def test_s3_cache_refetches_evicted_objects_within_size_limit(cluster, iiif_server, s3):
    cluster.environment |= s3.client_environment
    bucket = s3.create_bucket()
    cluster.update_settings(cache_url=bucket, cache_size=8000, redis_url="")
    book = iiif_server.add_book(colours=["red"] * 30)

    job = cluster.run_json_command("enrich", book, "--plugins", "colour")
    assert get_nonzero_counts(job) == {"done": 30}
    assert 0 < s3.files.du(bucket) <= 8000
    s3.files.rm(s3.files.ls(bucket))
    job = cluster.run_json_command("enrich", book, "--plugins", "spot")
    assert get_nonzero_counts(job) == {"done": 30}


def test_dequeue_keeps_short_redis_timeout(redis_server):
    connection = connect_redis(redis_server.url)

    assert NotificationQueues(connection, "empty").dequeue_notification(["read"]) is None
    assert connection.connection_pool.connection_kwargs["socket_timeout"] == 20


@pytest.mark.parametrize("queue_names", [["fetch"], ["read", "fetch"]], ids=["one", "several"])
def test_dequeued_notifications_leave_no_keys_in_redis(redis_server, queue_names):
    connection = connect_redis(redis_server.url)
    queues = NotificationQueues(connection, "drained")
    queues.enqueue_missing("fetch", {"firstjob": 2, "secondjob": 1})
    queues.enqueue_missing("fetch", {"firstjob": 2, "secondjob": 1})

    notifications = [queues.dequeue_notification(queue_names) for _ in range(4)]

    assert notifications == [
        ("fetch", "firstjob"),
        ("fetch", "secondjob"),
        ("fetch", "firstjob"),
        None,
    ]
    assert connection.keys("*drained*") + connection.keys("*stjob*") == []


def test_secrets_stay_out_of_logs_and_store(cluster, iiif_server, chat_server):
    closed_address = f"127.0.0.1:{reserve_port()}"
    cluster.update_settings(search_url=f"http://name:hush-1@{closed_address}")
    (cluster.directory / "limner.toml").write_text(
        f'credentials."{iiif_server.host}" = "name:hush-2"'
    )
    chat_server.configure(api_key="hush-3")
    chat_server.queued_responses += [(401, {"error": {"message": "Wrong key hush-3"}})] * 9
    sources = [
        iiif_server.add_book(),
        iiif_server.add_file("/locked", FakeResponse(401, b"hush-2")),
    ]
    worker = cluster.start_worker("--plugins", "caption-writer")
    with cluster.run_server() as server:
        api = f"{server.url}/api/v1"
        body = {"sources": sources, "plugins": ["caption-writer"]}
        token = requests.post(
            f"{api}/reviewers", json={"name": "Desk"}, headers=STAFF_HEADERS
        ).json()
        for bearer in (token["token"], "hush-4"):
            requests.get(
                f"{api}/search?q=mill&by=words", headers={"Authorization": f"Bearer {bearer}"}
            )
        rejected = requests.post(
            f"{api}/jobs",
            json={"sources": [f"http://a:hush-5@{closed_address}/"]},
            headers=STAFF_HEADERS,
        )
        job = requests.post(f"{api}/jobs", json=body, headers=STAFF_HEADERS).headers["Location"]
        wait_until(lambda: requests.get(job, headers=STAFF_HEADERS).json()["counts"]["failed"] == 3)
    logs = worker.log.read_text() + server.log.read_text()
    stored = repr(dump_tables(cluster.open_application().database.engine))

    assert "search server" in logs and "401" in stored
    for secret in ("hush-", API_TOKEN, token["token"]):
        assert secret not in logs + stored + rejected.text


def test_doctor_reports_each_unreachable_service(limner, s3):
    closed_address = f"name:secret@127.0.0.1:{reserve_port()}"
    limner.environment |= s3.client_environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    limner.update_settings(
        redis_url=f"redis://{closed_address}",
        search_url=f"http://{closed_address}",
        cache_url="s3://none",
    )
    first = limner.run_command("doctor", "--plugins", "colour,unloadable", status=1)
    limner.update_settings(database_url=f"postgresql://{closed_address}/limner")
    second = limner.run_command("doctor", status=1)

    def list_failed_checks(result):
        return [
            line.split("FAILED")[0].strip()
            for line in result.stdout.splitlines()
            if "FAILED" in line
        ]

    assert list_failed_checks(first) == [
        "redis",
        "image cache",
        "search",
        "workers",
        "plugin unloadable",
    ]
    assert list_failed_checks(second) == ["database", "redis"]
    assert "secret" not in first.stdout + first.stderr + second.stdout + second.stderr


def test_rate_reduction_by_one_worker_pauses_host_for_all(redis_server):
    first, second = (
        SharedRateLimiter(lambda host: 100, connect_redis(redis_server.url)) for _ in range(2)
    )
    first.reduce_rate("refusing.test:443", 30)

    assert 25 < second.acquire_slot("refusing.test:443") <= 30
    assert second.acquire_slot("willing.test:443") == 0


def test_running_worker_follows_active_model_version(cluster, jobs):
    classes = [0, 1] * 10
    canvases = add_manifest(cluster.open_application(), "book", generate_class_vectors(classes))
    cluster.start_worker("--queues", "fetch")
    cluster.start_worker("--queues", "analyze", "--plugins", "embedding")

    def post_model(path, **body):
        return jobs.client.post(f"/api/v1/models{path}", json=body, headers=STAFF_HEADERS).json

    def apply_model():
        assert get_nonzero_counts(jobs.wait_for_job(post_model("/ships/apply")["id"])) == {
            "done": 20
        }
        return cluster.list_published_labels()[:2]

    for labels in (["barge", "sloop"], ["aak", "sloep"]):
        examples = [
            {"picture": canvas, "labels": [labels[n]]}
            for canvas, n in zip(canvases, classes, strict=True)
        ]
        post_model("", name="ships", examples=examples)
        assert apply_model() == [labels[:1], labels[1:]]
    post_model("/ships/rollback")
    assert apply_model() == [["barge"], ["sloop"]]

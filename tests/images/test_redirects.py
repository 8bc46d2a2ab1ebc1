"""Images that redirect to a placeholder, or to their own URL on another server."""

import pytest

from limner.images.redirects import ImageRedirect
from limner.pipeline.stages import placeholder_redirects
from tests.support.iiif_server import FakeResponse, create_image, encode_image
from tests.support.limner import get_nonzero_counts

REQUEST_URL = "https://a.test/iiif/ms-12/full/200,/0/default.jpg"


@pytest.mark.parametrize(
    ("requested_url", "final_url", "expected"),
    [
        (REQUEST_URL, "https://cdn.test/ms-12/full/200,150/0/default.jpg", "same"),
        (REQUEST_URL, "https://cdn.test/restricted/MS-12_small.jpg?token=1", "same"),
        ("http://a.test/missing.jpg", "https://cdn.test/b/missing.jpg", "same"),
        (REQUEST_URL, "https://cdn.test/ms-123.jpg", "unknown"),
        (REQUEST_URL, "https://cdn.test/missing-persons.jpg", "unknown"),
        ("https://a.test/12/image.jpg", "https://a.test/static/image.jpg", "unknown"),
        ("https://a.test/get?id=1", "https://a.test/get?id=0", "unknown"),
        (REQUEST_URL, "https://a.test/log-in.png?next=/iiif/ms-12", "placeholder"),
        (REQUEST_URL, "https://a.test/iiif/unavailable/full/200,/0/default.jpg", "placeholder"),
        ("https://a.test/1.jpg", "https://a.test/1/image_not_available.png", "placeholder"),
    ],
)
def test_redirect_is_classified_by_its_urls(requested_url, final_url, expected):
    redirect = ImageRedirect(requested_url, final_url, b"")
    verdict = "placeholder" if redirect.has_placeholder_name else "unknown"

    assert ("same" if redirect.keeps_image_name else verdict) == expected


def redirect_images(server, target_by_name):
    """Redirect the requests for these image services. Every target is a blue picture."""
    content = encode_image(create_image("blue"))

    def intercept_request(request):
        if request.path.startswith("/static/"):
            return FakeResponse(body=content)
        target = target_by_name.get(request.path.split("/")[2])
        return target and FakeResponse(302, headers={"Location": f"/static/{target}"})

    server.intercept_request = lambda request: (
        intercept_request(request) if request.path.count("/") > 1 else None
    )


@pytest.mark.slow
@pytest.mark.both_databases
def test_shared_target_fails_every_image_including_the_first(limner, iiif_server, analyzed_counts):
    names = [f"book{index}" for index in range(6)]
    books = [iiif_server.add_book(name, ["red"]) for name in names]
    redirect_images(iiif_server, {f"{name}-0": f"x7.jpg?from={name}" for name in names[:5]})

    job = limner.enrich_sources(iiif_server.add_collection("all", books))

    assert get_nonzero_counts(job) == {"done": 1, "failed": 5}
    assert all("/static/x7.jpg, as other images do" in problem.cause for problem in job.problems)
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1, "failed": 5}
    assert analyzed_counts == {"colour": 1}
    redirect_images(iiif_server, {})
    limner.sync_sources()
    assert limner.list_published_labels() == [["red"]] * 6


@pytest.mark.slow
@pytest.mark.parametrize(("target", "count"), [("x7.jpg", 3), ("unavailable.jpg", 1)])
def test_picture_keeps_its_results_when_it_starts_to_redirect(limner, iiif_server, target, count):
    limner.enrich_sources(iiif_server.add_book(colours=["red"] * 3))
    expected = limner.list_pictures()
    redirect_images(iiif_server, {f"book-{index}": target for index in range(count)})

    assert limner.sync_sources(check_images=True).counts.failed == count
    assert limner.list_pictures() == expected


@pytest.mark.slow
@pytest.mark.both_databases
def test_placeholder_that_an_earlier_job_accepted_is_removed(limner, iiif_server):
    redirect_images(iiif_server, dict.fromkeys(["a-0", "b-0", "b-1"], "x7.jpg"))
    limner.enrich_sources(iiif_server.add_book("a", ["red"]))
    limner.enrich_sources(iiif_server.add_book("b", ["red", "red"]))

    assert limner.list_pictures() == []
    assert get_nonzero_counts(limner.sync_sources()) == {"failed": 3}


@pytest.mark.slow
def test_legitimate_redirects_are_followed(limner, iiif_server, monkeypatch):
    canvases = [iiif_server.add_canvas(name) for name in ("a", "b", "c", "alias1", "alias2", "own")]
    shared = iiif_server.add_canvas("shared")
    canvases += [shared | {"id": f"{shared['id']}/{index}"} for index in range(3)]
    targets = {"a": "1.jpg", "b": "2.jpg", "c": "3.jpg", "own": "own.jpg", "shared": "4.jpg"}
    redirect_images(iiif_server, targets | dict.fromkeys(["alias1", "alias2"], "5.jpg"))

    job = limner.enrich_sources(iiif_server.add_manifest("book", canvases))

    assert get_nonzero_counts(job) == {"done": 9}
    assert sum("/own/" in path for path in iiif_server.image_requests) == 1
    monkeypatch.setattr(placeholder_redirects, "_MIN_CDN_TARGET_COUNT", 5)
    redirect_images(iiif_server, {"later-0": "6.jpg"})
    limner.enrich_sources(iiif_server.add_book("later", ["red"]))
    assert sum("/later-0/" in path for path in iiif_server.image_requests) == 1

"""An application with data of every kind, created through the real pipeline and the API."""

import pytest
from PIL import ImageOps

from tests.support.limner import STAFF_HEADERS
from tests.support.pages import build_alto, render_page, render_woodcut, simulate_wear

WOODCUT_BOX = (100, 200, 440, 440)


class PopulatedApplication:
    """One woodcut in three books: `open` is public, `vault` is not, `recalled` is taken down."""

    def __init__(self, limner, iiif_server):
        self.client = limner.create_client()
        woodcut = render_woodcut("astronaut")
        woodcuts_by_book = {
            "open": [
                woodcut,
                simulate_wear(woodcut, 2),
                render_woodcut("coffee"),
                render_woodcut("chelsea"),
            ],
            "vault": [simulate_wear(woodcut, 1)],
            "recalled": [ImageOps.mirror(woodcut)],
        }
        self.books = {}
        for year, (name, items) in enumerate(woodcuts_by_book.items(), 1650):
            alto_link = {
                "id": iiif_server.add_file(f"/{name}.xml", build_alto([WOODCUT_BOX])),
                "label": "ALTO",
            }
            canvases = [
                iiif_server.add_canvas(f"{name}-{n}", render_page((image, WOODCUT_BOX)))
                | {"seeAlso": [alto_link]}
                for n, image in enumerate(items)
            ]
            properties = {"navDate": f"{year}-01-01T00:00:00Z", "rights": f"https://{name}.test/"}
            self.books[name] = iiif_server.add_manifest(f"{name}-book", canvases, **properties)
        collection_url = iiif_server.add_collection("shelf", self.books.values())
        self.job = limner.enrich_sources(
            collection_url, plugins="embedding,colour,caption,motif", public=True
        ).id
        self.post_json("reuse")
        self.pictures = {
            name: [item for item in limner.list_pictures() if item.manifest == url]
            for name, url in self.books.items()
        }
        self.regions = {
            name: [picture.id for picture in pictures if picture.region]
            for name, pictures in self.pictures.items()
        }
        self.manifests = {
            item["label"].removesuffix("-book"): item["id"]
            for kind in ("manifests", "collections")
            for item in self.client.get(f"/api/v1/{kind}").json["items"]
        }
        self._add_reviews_and_models()
        self.post_json("clusters", clusters=2)
        self.post_json("unpublish", sources=[self.books["vault"]])
        self.post_json("forget", targets=[self.books["recalled"]])

    def _add_reviews_and_models(self):
        token = self.post_json("reviewers", name="Desk 2")["token"]
        self.reviewer = {"Authorization": f"Bearer {token}"}
        tag = self.post_json("categories", name="Figures")["tag"]
        public_regions = self.regions["open"]
        figure_ids = [*public_regions[:2], *self.regions["vault"], *self.regions["recalled"]]
        other_ids = [
            picture.id for picture in self.pictures["open"] if picture.id not in figure_ids
        ]
        self.review = self.post_json("reviews", action="add", tag=tag, pictures=figure_ids)["id"]
        self.post_json("reviews", self.reviewer, action="reject", tag=tag, pictures=other_ids)
        for name, region_ids in self.regions.items():
            caption = f"A woodcut of the {name} kind."
            self.post_json(
                "reviews", action="edit", tag="caption:text", pictures=region_ids[:1], text=caption
            )
        self.post_json("models", name="figures", from_reviews=True, min_examples=2)
        self.post_json("precision/colour:other", precision=0.5, size=5)

    def post_json(self, path, headers=STAFF_HEADERS, **body):
        response = self.client.post(f"/api/v1/{path}", json=body, headers=headers)
        assert response.status_code < 300, response.text
        return response.json


@pytest.fixture
def populated_app(limner, iiif_server, chat_server):
    chat_server.captions |= {(1, 1, 1): "A cake that nobody has reviewed."}
    return PopulatedApplication(limner, iiif_server)

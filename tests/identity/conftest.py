import pytest

from tests.support.limner import STAFF_HEADERS
from tests.support.scans import encode_page, recognize_page


class CollectionDriver:
    """Runs commands in this process, and reports which pages staff and visitors can see.

    A page is a synthetic image, identified by its number (see `tests.support.scans`).
    """

    def __init__(self, limner, iiif_server):
        self.limner = limner
        self.iiif_server = iiif_server
        self.client = limner.create_client()
        self.directory = limner.directory

    def run_command(self, *arguments, status=0):
        """Return the command's output, or its error message for a usage error."""
        result = self.limner.run_command(*arguments, status=status)
        return result.stderr if status == 2 else result.stdout

    def run_json_command(self, *arguments, status=0):
        return self.limner.run_json_command(*arguments, status=status)

    def enrich_sources(self, *arguments, plugins="colour", status=0):
        return self.run_json_command("enrich", *arguments, "--plugins", plugins, status=status)

    def get_json(self, route, headers=STAFF_HEADERS):
        return self.client.get(f"/api/v1/{route}", headers=headers).json

    def list_pictures(self, headers=STAFF_HEADERS):
        """List the whole images, each with the `page` that its thumbnail shows."""
        pictures = [
            item for item in self.get_json("export", headers)["items"] if not item["region"]
        ]
        for picture in pictures:
            thumbnail = self.client.get(f"/iiif/thumbnails/{picture['id']}.jpg", headers=headers)
            picture["page"] = recognize_page(thumbnail.data) if thumbnail.status_code == 200 else -1
        return pictures

    def list_pages(self, headers=STAFF_HEADERS):
        return sorted(picture["page"] for picture in self.list_pictures(headers))

    def list_public_pages(self):
        return self.list_pages(headers=None)

    def get_ids_by_page(self):
        return {picture["page"]: picture["id"] for picture in self.list_pictures()}

    def add_review(self, page):
        self.run_command(
            "review", "add", f"note:page-{page}", self.get_ids_by_page()[page], "--new-label"
        )

    def list_reviews(self):
        """List the page and the label of each tag that `add_review` added."""
        return sorted(
            (picture["page"], tag["label"])
            for picture in self.list_pictures()
            for tag in picture["tags"]
            if tag["plugin"] == "note"
        )

    def serve_manifest(self, name, pages, *, positional=False, **extra):
        """Serve a manifest with the canvases p1, p2 and so on. Return its URL."""
        canvases = []
        for index, page in enumerate(pages, 1):
            path = f"/files/{name}-{index}.jpg" if positional else f"/files/page-{page}.jpg"
            body = {"id": self.iiif_server.add_file(path, encode_page(page)), "type": "Image"}
            painting = {"type": "Annotation", "motivation": "painting", "body": body}
            items = [{"type": "AnnotationPage", "items": [painting]}]
            canvas_id = f"{self.iiif_server.url}/{name}/p{index}"
            canvases.append({"id": canvas_id, "type": "Canvas", "items": items})
        return self.iiif_server.add_manifest(name, canvases, **extra)

    def read_public_documents(self):
        """Return the text of every manifest and collection that visitors get."""
        items = [
            *self.get_json("manifests", headers=None)["items"],
            *self.get_json("collections", headers=None)["items"],
        ]
        return "".join(self.client.get(item["enriched"]).text for item in items)


@pytest.fixture
def driver(limner, iiif_server):
    return CollectionDriver(limner, iiif_server)


@pytest.fixture
def scans(tmp_path):
    return tmp_path / "scans"

"""Builds Limner's IIIF URLs. Clients store them as identifiers, so their form must not change."""

from dataclasses import dataclass

from limner.store.records import PictureRecord


@dataclass(frozen=True, slots=True)
class UrlBuilder:
    """Builds URLs under `base`, which has no trailing slash."""

    base: str
    static: bool = False
    """True for a static export, whose documents end in `.json` and have no search service."""

    def _build_document_url(self, path: str) -> str:
        return f"{self.base}/iiif/{path}{'.json' if self.static else ''}"

    @property
    def context_url(self) -> str:
        """The URL of Limner's JSON-LD context."""
        return f"{self.base}/iiif/context.json"

    def build_manifest_url(self, uid: str) -> str:
        """Return the URL of an enriched manifest."""
        return self._build_document_url(f"manifests/{uid}")

    def build_collection_url(self, uid: str) -> str:
        """Return the URL of an enriched collection."""
        return self._build_document_url(f"collections/{uid}")

    def build_enriched_url(self, uid: str, kind: str) -> str:
        """Return the URL of an enriched collection or manifest, depending on `kind`."""
        if kind == "collection":
            return self.build_collection_url(uid)
        return self.build_manifest_url(uid)

    def build_annotation_collection_url(self, manifest_uid: str) -> str:
        """Return the URL of a manifest's annotation collection."""
        return self._build_document_url(f"manifests/{manifest_uid}/annotations")

    def build_search_url(self, uid: str, version: int) -> str:
        """Return the URL of a Content Search service."""
        return f"{self.base}/iiif/search/{version}/{uid}"

    def build_autocomplete_url(self, uid: str, version: int) -> str:
        """Return the URL of a Content Search autocomplete service."""
        return f"{self.base}/iiif/autocomplete/{version}/{uid}"

    def build_activity_url(self, page_number: int | None = None) -> str:
        """Return the URL of the Change Discovery stream, or of one of its pages."""
        stream_url = f"{self.base}/iiif/activity"
        return stream_url if page_number is None else f"{stream_url}/{page_number}"

    def build_canvas_url(self, uid: str) -> str:
        """Return the ID for a canvas that has none in its source."""
        return f"{self.base}/iiif/canvases/{uid}"

    def build_annotation_page_url(self, canvas_uid: str) -> str:
        """Return the URL of a canvas's annotation page."""
        return self._build_document_url(f"canvases/{canvas_uid}/annotations")

    def build_annotation_list_url(self, canvas_uid: str) -> str:
        """Return the URL of a canvas's Presentation 2 annotation list."""
        return self._build_document_url(f"canvases/{canvas_uid}/list")

    def build_annotation_url(self, picture_uid: str, plugin_name: str, name: str) -> str:
        """Return the URL of one annotation."""
        return self._build_document_url(f"annotations/{picture_uid}/{plugin_name}/{name}")

    def build_transcription_url(self, picture_uid: str, suffix: str) -> str:
        """Return the URL of a page's text, in the format that `suffix` stands for."""
        return f"{self.base}/iiif/texts/{picture_uid}{suffix}"

    def build_image_url(self, picture_uid: str) -> str:
        """Return the URL of a local picture's large JPEG."""
        return f"{self.base}/iiif/images/{picture_uid}.jpg"

    def build_thumbnail_url(self, picture_uid: str) -> str:
        """Return the URL of a picture's thumbnail."""
        return f"{self.base}/iiif/thumbnails/{picture_uid}.jpg"

    def build_generator_url(self, plugin_name: str) -> str:
        """Return the URL of the `Software` agent that stands for a plugin."""
        return self._build_document_url(f"plugins/{plugin_name}")

    def get_canvas_id(self, record: PictureRecord) -> str:
        """Return the source's canvas ID, or a generated one if the source has none."""
        return record.canvas_iiif_id or self.build_canvas_url(record.canvas_uid)

    def get_source_manifest_url(self, record: PictureRecord) -> str:
        """Return the URL of the source's manifest, never a local file path."""
        if record.kind == "url":
            return record.location
        return record.manifest_iiif_id or self.build_manifest_url(record.manifest_uid)

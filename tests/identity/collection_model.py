"""A changing collection, and a reference model of what Limner may show of it."""

import shutil
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from tests.support.scans import encode_page


@dataclass(frozen=True)
class Page:
    number: int
    """Identifies the image content."""
    name: str
    is_rescan: bool = False


@dataclass
class Book:
    name: str
    pages: list
    is_listed: bool = True


class MutableSource:
    """Writes books as directories, or serves them as the manifests of one collection.

    `kind` is `directory`, `stable` (an image keeps its URL) or `positional` (URLs are numbered).
    """

    def __init__(self, kind, directory, iiif_server):
        self.kind = kind
        self._iiif_server = iiif_server
        self.root = str(directory) if kind == "directory" else f"{iiif_server.url}/all"
        self._content_by_path = {}

    def get_address(self, book_name):
        prefix = self.root if self.kind == "directory" else self._iiif_server.url
        return f"{prefix}/{book_name}"

    def write_books(self, books):
        """Return the book's address and the page behind each image address."""
        listed = [book for book in books if book.is_listed and book.pages]
        if self.kind == "directory":
            return self._write_files(listed)
        return self._write_manifests(listed)

    def _write_files(self, books):
        root = Path(self.root)
        images = {
            str(root / book.name / f"{page.name}.jpg"): (self.get_address(book.name), page)
            for book in books
            for page in book.pages
        }
        contents = {path: (page.number, page.is_rescan) for path, (_, page) in images.items()}
        # A file whose content is needed elsewhere is renamed, as a user would do it.
        renamed_files = {}
        for path, content in self._content_by_path.items():
            if contents.get(path) != content:
                renamed_files[content] = Path(path).rename(root / f".{content[0]}-{content[1]}")
        for path, content in contents.items():
            if self._content_by_path.get(path) != content:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                if content in renamed_files:
                    renamed_files.pop(content).rename(path)
                else:
                    Path(path).write_bytes(encode_page(*content))
        for path in root.iterdir():
            if path.is_file():
                path.unlink()
            elif not any(path.iterdir()):
                shutil.rmtree(path)
        self._content_by_path = contents
        return images

    def _write_manifests(self, books):
        iiif_server = self._iiif_server
        images = {}
        members = []
        iiif_server.files.clear()
        for book in books:
            canvases = []
            for index, page in enumerate(book.pages):
                is_stable = self.kind == "stable"
                path = f"{page.number}-{page.is_rescan}" if is_stable else f"{book.name}/{index}"
                url = iiif_server.add_file(
                    f"/files/{path}.jpg", encode_page(page.number, page.is_rescan)
                )
                images[url] = (self.get_address(book.name), page)
                body = {"id": url, "type": "Image"}
                painting = {"type": "Annotation", "motivation": "painting", "body": body}
                canvas_id = f"{self.get_address(book.name)}/canvas/{page.name}"
                items = [{"type": "AnnotationPage", "items": [painting]}]
                canvases.append({"id": canvas_id, "type": "Canvas", "items": items})
            cover = [canvases[0]["items"][0]["items"][0]["body"]]
            members.append(iiif_server.add_manifest(book.name, canvases, thumbnail=cover))
        iiif_server.add_collection("all", members)
        return images


@dataclass
class Rule:
    uid: str
    action: str
    target: object
    """An image's number, a book's address, or the root's."""
    images: set = field(default_factory=set)
    """The images that it has followed."""


class ReferenceModel:
    """States what must be hidden. It knows the source only as of the last run."""

    def __init__(self, root):
        self.root = root
        self.rules = []
        self.reviewed = set()
        self.rescanned = set()
        self.books = {}
        """The image numbers in each book that the last run read, by its address."""
        self.numbers = count(5)
        self.initial_rule_uid = None
        """The rule that `enrich --public` added. A repeated `publish` returns the same one."""
        self.is_initial_rule_undone = False

    def add_rule(self, uid, action, target):
        if any(rule.uid == uid for rule in self.rules):
            return
        rule = Rule(uid, action, target)
        self.rules.append(rule)
        if isinstance(target, int):
            rule.images = {target}
        elif action == "takedown":
            rule.images = self._list_images(target)
        if action == "publish":
            released = {target} if isinstance(target, int) else self._list_images(target)
            for other in self.rules:
                if other.action == "unpublish" and not isinstance(other.target, int):
                    is_superseded = other.target == target
                    other.images -= set(other.images) if is_superseded else released
        self.follow_unpublished_images()

    def undo_rule(self, uid):
        self.rules = [rule for rule in self.rules if rule.uid != uid]
        self.is_initial_rule_undone |= uid == self.initial_rule_uid

    def follow_unpublished_images(self):
        """An image that is only in unpublished books must stay private wherever it goes."""
        rule_by_address = {address: self._get_publication_rule(address) for address in self.books}
        for address, rule in rule_by_address.items():
            if rule and rule.action == "unpublish":
                elsewhere = (
                    self.books[other] for other in self.books if rule_by_address[other] is not rule
                )
                rule.images |= self.books[address].difference(*elsewhere)

    def is_taken_down(self, number, address=None):
        return any(
            rule.action == "takedown"
            and (number in rule.images or (address and rule.target in (address, self.root)))
            for rule in self.rules
        )

    def is_private(self, number, address=None):
        image_rules = [
            rule for rule in self.rules if rule.target == number and rule.action != "takedown"
        ]
        if image_rules:
            return image_rules[-1].action == "unpublish"
        publication_rule = address and self._get_publication_rule(address)
        # A rescan is recognized in another book only if it has a rule or review of its own.
        is_followed = number not in self.rescanned and any(
            rule.action == "unpublish" and number in rule.images for rule in self.rules
        )
        return is_followed or bool(publication_rule and publication_rule.action == "unpublish")

    def has_restrictions(self):
        return self.is_initial_rule_undone or any(rule.action != "publish" for rule in self.rules)

    def _get_publication_rule(self, address):
        for target in (address, self.root):
            matching_rules = [
                rule for rule in self.rules if rule.target == target and rule.action != "takedown"
            ]
            if matching_rules:
                return matching_rules[-1]
        return None

    def _list_images(self, target):
        in_scope = (self.books[other] for other in self.books if target in (other, self.root))
        return set().union(*in_scope)

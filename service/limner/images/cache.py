"""The image cache between the fetch and analysis stages. Its index is the table `cached_images`."""

import threading
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from sqlalchemy import Connection, delete, func, select, update

from limner.iiif.image_requests import MinimumSize
from limner.images.cache_storage import CacheStorage
from limner.images.document_copies import DocumentCopies
from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.database import Database, iter_chunks, upsert_rows
from limner.store.pipeline_pictures import PipelinePicture
from limner.store.tables import cached_images, pictures, tasks

# Evicting to well below the limit avoids summing the file sizes after every download.
_FILL_RATIO_AFTER_EVICTION = 0.9
# Other processes also fill the cache, so each one recounts after writing 1/20 of its capacity.
_RECOUNTS_PER_CAPACITY = 20
_EVICTION_BATCH_SIZE = 500


@dataclass(frozen=True, slots=True)
class CacheEntry:
    """A cached image file. The field names are columns of `cached_images`."""

    picture_id: int
    image_key: int
    longest: int
    """With `shortest`, the `MinimumSize` that the image was downloaded for."""
    shortest: int
    name: str
    """The file's name in the cache storage."""
    bytes: int

    def satisfies_request(self, picture: PipelinePicture, minimum_size: MinimumSize) -> bool:
        """Return whether this is the current image of `picture`, and is large enough."""
        is_large_enough = MinimumSize(self.longest, self.shortest).covers(minimum_size)
        return is_large_enough and self.image_key == picture.image_key


_SELECT_ENTRIES = select(*(cached_images.c[name] for name in CacheEntry.__slots__))


class ImageCache:
    """A least-recently-used cache of downloaded images, of at most `max_bytes`.

    Files are deleted outside transactions, because S3 requests are slow.
    """

    def __init__(self, database: Database, storage: CacheStorage, max_bytes: int) -> None:
        self.storage = storage
        self.documents = DocumentCopies(storage.document_directory)
        self._database = database
        self._max_bytes = max_bytes
        self._bytes_until_recount = 0
        self._eviction_lock = threading.Lock()

    def get_entries(
        self, connection: Connection, picture_ids: Collection[int]
    ) -> dict[int, CacheEntry]:
        """Return the entries of `picture_ids`, by picture ID."""
        if not picture_ids:
            return {}
        query = _SELECT_ENTRIES.where(is_in_integers(cached_images.c.picture_id, picture_ids))
        return {row.picture_id: CacheEntry(*row) for row in connection.execute(query)}

    def get_picture_entries(
        self, connection: Connection, pipeline_pictures: Iterable[PipelinePicture]
    ) -> dict[int, CacheEntry]:
        """Return the entries of these pictures and their pages. A region may have both."""
        picture_ids: set[int] = set()
        for picture in pipeline_pictures:
            picture_ids.update((picture.id, picture.image_owner_id))
        return self.get_entries(connection, picture_ids)

    def open_image(self, entry: CacheEntry) -> IO[bytes]:
        """Open the file of `entry`. Raises `FileNotFoundError` if it has been deleted."""
        return self.storage.open(entry.name)

    def write_image(
        self, picture: PipelinePicture, minimum_size: MinimumSize, content: bytes
    ) -> CacheEntry:
        """Write the file and return its entry, which the caller must pass to `save_entries`."""
        # Entries move between pictures, so different content must never reuse a file name.
        file_name = identifiers.compute_uid(
            picture.image_owner_uid,
            picture.image_key,
            minimum_size,
            identifiers.compute_content_digest(content),
        )
        self.storage.write(file_name, content)
        return CacheEntry(
            picture_id=picture.image_owner_id,
            image_key=picture.image_key,
            longest=minimum_size.longest,
            shortest=minimum_size.shortest,
            name=file_name,
            bytes=len(content),
        )

    def save_entries(
        self, connection: Connection, entries: Sequence[CacheEntry]
    ) -> list[CacheEntry]:
        """Insert or update `entries`. Return the replaced ones, whose files are now unused."""
        name_by_picture_id = {entry.picture_id: entry.name for entry in entries}
        previous_entries = self.get_entries(connection, name_by_picture_id).values()
        rows = [
            {name: getattr(entry, name) for name in CacheEntry.__slots__} | {"used_at": time.time()}
            for entry in entries
        ]
        upsert_rows(connection, cached_images, ["picture_id"], rows)
        return [
            entry
            for entry in previous_entries
            if entry.name != name_by_picture_id[entry.picture_id]
        ]

    def account_for_entries(self, entries: Collection[CacheEntry]) -> None:
        """Subtract the size of `entries` from the free space.

        Call this after they are committed, or a concurrent recount would miss them.
        """
        with self._eviction_lock:
            self._bytes_until_recount -= sum(entry.bytes for entry in entries)

    def touch_entries(self, connection: Connection, entries: Collection[CacheEntry]) -> None:
        """Mark `entries` as recently used."""
        if not entries:
            return
        picture_ids = [entry.picture_id for entry in entries]
        statement = update(cached_images).where(
            is_in_integers(cached_images.c.picture_id, picture_ids)
        )
        connection.execute(statement.values(used_at=time.time()))

    def delete_entries(self, connection: Connection, entries: Collection[CacheEntry]) -> None:
        """Delete the rows of `entries`, but not their files."""
        for picture_ids in iter_chunks(entry.picture_id for entry in entries):
            connection.execute(
                delete(cached_images).where(is_in_integers(cached_images.c.picture_id, picture_ids))
            )

    def select_unused_entries(
        self, connection: Connection, entries: Sequence[CacheEntry], canvas_ids: Collection[int]
    ) -> list[CacheEntry]:
        """Select the `entries` whose file is not used by any picture on `canvas_ids`."""
        if not entries:
            return []
        query = select(cached_images.c.name).join(pictures)
        used_names = set(connection.scalars(query.where(pictures.c.canvas_id.in_(canvas_ids))))
        return [entry for entry in entries if entry.name not in used_names]

    def delete_files(self, entries: Collection[CacheEntry]) -> None:
        """Delete the files of `entries`, but not their rows."""
        self.storage.delete([entry.name for entry in entries])

    def purge_taken_down(self) -> None:
        """Delete the cached images of taken-down pictures. Idempotent."""
        with self._database.read() as connection:
            query = _SELECT_ENTRIES.join(pictures).where(pictures.c.forgotten)
            all_entries = [CacheEntry(*row) for row in connection.execute(query)]
        for entries in iter_chunks(all_entries):
            # Delete the files first: if that fails, the next call still finds their rows.
            self.delete_files(entries)
            with self._database.write() as connection:
                self.delete_entries(connection, entries)

    def delete_unused_documents(self) -> None:
        """Delete the copies of the documents that are withdrawn or taken down."""
        with self._database.read() as connection:
            self.documents.delete_unused_copies(connection)

    def evict_images(self, *, recount: bool = False) -> bool:
        """Evict the least recently used images if the cache is full. Return whether it has space.

        Images that await analysis are never evicted. `recount` forces the size to be summed now.
        """
        with self._eviction_lock:
            if recount or self._bytes_until_recount <= 0:
                free_bytes = self._max_bytes - self._evict_if_full()
                recount_interval_bytes = self._max_bytes // _RECOUNTS_PER_CAPACITY + 1
                self._bytes_until_recount = min(free_bytes, recount_interval_bytes)
            return self._bytes_until_recount > 0

    def _evict_if_full(self) -> int:
        """Return the number of bytes in use afterwards."""
        with self._database.read() as connection:
            used_bytes = int(connection.scalar(select(func.sum(cached_images.c.bytes))) or 0)
        if used_bytes < self._max_bytes:
            return used_bytes
        target_bytes = self._max_bytes * _FILL_RATIO_AFTER_EVICTION
        while used_bytes > target_bytes:
            freed_bytes = self._evict_batch(used_bytes - target_bytes)
            if not freed_bytes:
                break
            used_bytes -= freed_bytes
        return used_bytes

    def _evict_batch(self, bytes_to_free: float) -> int:
        """Evict up to one batch of images. Return the number of bytes freed."""
        analysis_task = select(tasks.c.id).filter_by(
            canvas_id=pictures.c.canvas_id, stage="analyze"
        )
        query = (
            _SELECT_ENTRIES.join(pictures)
            .where(~analysis_task.exists())
            .order_by(cached_images.c.used_at)
            .limit(_EVICTION_BATCH_SIZE)
        )
        evicted_entries = []
        freed_bytes = 0
        with self._database.write() as connection:
            for row in connection.execute(query).all():
                if freed_bytes >= bytes_to_free:
                    break
                entry = CacheEntry(*row)
                evicted_entries.append(entry)
                freed_bytes += entry.bytes
            self.delete_entries(connection, evicted_entries)
        self.delete_files(evicted_entries)
        return freed_bytes

"""Read queries that only the web pages need."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, select

from limner.store.database import iter_chunks
from limner.store.records import PictureRecord, load_records
from limner.store.tables import IS_TAG, labels, manifests, pictures, plugins
from limner.store.visibility import Audience, select_visible_manifests


def load_label_translations(
    connection: Connection, tags: Iterable[str]
) -> dict[tuple[str, str], Mapping[str, str]]:
    """Map the (plugin name, slug) of each existing one of `tags` to its name per language."""
    slugs_by_plugin = defaultdict(list)
    for tag in tags:
        plugin_name, _, slug = tag.partition(":")
        slugs_by_plugin[plugin_name].append(slug)
    query = select(labels.c.slug, labels.c.names).join_from(labels, plugins).where(IS_TAG)
    return {
        (plugin_name, slug): names
        for plugin_name, slugs in slugs_by_plugin.items()
        for chunk in iter_chunks(slugs)
        for slug, names in connection.execute(
            query.where(plugins.c.name == plugin_name, labels.c.slug.in_(chunk))
        )
    }


def load_manifest_labels(
    connection: Connection, audience: Audience, uids: Collection[str]
) -> dict[str, str]:
    """Map each of `uids` that `audience` may see to the label of its manifest or collection."""
    query = select_visible_manifests(audience, manifests.c.uid, manifests.c.label)
    return dict(connection.execute(query.where(manifests.c.uid.in_(uids))).all())


def load_region_records(
    connection: Connection, audience: Audience, record: PictureRecord
) -> list[PictureRecord]:
    """Return the regions cropped from the image of `record`, or none if it is itself a region."""
    if record.crop:
        return []
    canvas_records = load_records(
        connection, audience, pictures.c.canvas_id == record.canvas_id, findings="none"
    )
    return [
        other
        for other in canvas_records
        if other.image_owner_id == record.image_owner_id and other.id != record.id
    ]

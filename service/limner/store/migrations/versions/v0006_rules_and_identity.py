"""Replace visibility flags with rules, and add image identities and private catalogue columns.

`Database` derives the visibility columns from the rules afterwards.
"""

import secrets
import time
from collections import defaultdict
from pathlib import PurePath
from typing import Any

import sqlalchemy as sa
from alembic import op

from limner.store.migrations.v0006_public_fields import is_public_field

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
AUTHOR = "migration"
BATCH_SIZE = 2000


def upgrade() -> None:
    """Create the new tables and columns, convert the stored data, and drop the flags."""
    _create_tables()
    _add_columns()
    connection = op.get_bind()
    schema = sa.MetaData()
    schema.reflect(connection)
    converter = _RuleConverter(connection, schema.tables)
    converter.convert_publication_choices()
    converter.convert_manifest_takedowns()
    converter.convert_picture_takedowns()
    _separate_private_fields(connection, schema.tables)
    op.drop_index("ix_manifests_signature", "manifests")
    op.drop_column("manifests", "signature")
    op.drop_column("canvases", "forgotten")
    op.drop_column("sources", "published")


def _define_reference(table: str, column: str, target: str) -> sa.Column[int]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}", ondelete="CASCADE")
    return sa.Column(column, ID, key, nullable=False)


def _create_tables() -> None:
    op.create_table(
        "rules",
        sa.Column("id", ID, nullable=False),
        *(
            sa.Column(name, sa.String(), nullable=False)
            for name in ("uid", "action", "scope", "target", "location")
        ),
        sa.Column("canvas_id", ID),
        sa.Column("author", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("reason", sa.String()),
        sa.Column("undone_by", sa.String()),
        sa.Column("undone_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="pk_rules"),
        sa.UniqueConstraint("uid", name="uq_rules_uid"),
    )
    for column in ("target", "canvas_id"):
        op.create_index(f"ix_rules_{column}", "rules", [column])
    for member in ("manifest", "picture"):
        table = f"rule_{member}s"
        op.create_table(
            table,
            _define_reference(table, f"{member}_id", f"{member}s"),
            _define_reference(table, "rule_id", "rules"),
            sa.Column("carried_at", sa.Double()),
            sa.PrimaryKeyConstraint(f"{member}_id", "rule_id", name=f"pk_{table}"),
            sqlite_with_rowid=False,
        )
        op.create_index(f"ix_{table}_rule_id", table, ["rule_id"])
    op.create_table(
        "identity_conflicts",
        _define_reference("identity_conflicts", "picture_id", "pictures"),
        _define_reference("identity_conflicts", "other_id", "pictures"),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("verdict", sa.String()),
        sa.Column("resolved_by", sa.String()),
        sa.Column("resolved_at", sa.Double()),
        sa.PrimaryKeyConstraint("picture_id", "other_id", name="pk_identity_conflicts"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_identity_conflicts_other_id", "identity_conflicts", ["other_id"])
    op.create_table(
        "public_columns",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("heading_key", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("source", "heading_key", name="pk_public_columns"),
    )


def _add_columns() -> None:
    for table, name, default in (
        ("manifests", "has_published_pictures", sa.false()),
        ("origins", "listed", sa.true()),
        ("pictures", "restricted", sa.false()),
        ("pictures", "withheld", sa.false()),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=default))
    op.add_column("manifests", sa.Column("private_metadata", sa.JSON()))
    op.add_column("manifests", sa.Column("previous_location", sa.String()))
    op.add_column("manifests", sa.Column("relocated_at", sa.Double()))
    op.add_column("manifests", sa.Column("not_found_job_id", ID))
    op.add_column("canvases", sa.Column("private_metadata", sa.JSON()))
    op.add_column("problems", sa.Column("trail", sa.JSON()))
    op.add_column("pictures", sa.Column("perceptual_hash", sa.LargeBinary()))
    op.add_column("pictures", sa.Column("published", sa.Boolean()))
    for column in ("image_key", "digest"):
        op.create_index(f"ix_pictures_{column}", "pictures", [column])
    op.create_index(
        "ix_pictures_forgotten",
        "pictures",
        ["forgotten"],
        sqlite_where=sa.text("forgotten = 1"),
        postgresql_where=sa.text("forgotten"),
    )
    has_choice = sa.text("published IS NOT NULL")
    op.create_index(
        "ix_pictures_published",
        "pictures",
        ["published"],
        sqlite_where=has_choice,
        postgresql_where=has_choice,
    )


class _RuleConverter:
    """Writes rules that hide all that was hidden, and publish nothing that was private."""

    def __init__(self, connection: sa.Connection, tables: Any) -> None:
        self._connection = connection
        self._tables = tables
        self._manifests = {
            row.location: row for row in connection.execute(sa.select(tables["manifests"]))
        }
        self._sources: dict[int, set[str]] = defaultdict(set)
        for origin in connection.execute(sa.select(tables["origins"])):
            self._sources[origin.manifest_id].add(origin.source)
        self._directories = {
            str(directory)
            for row in self._manifests.values()
            if row.kind == "folder"
            for directory in (row.location, *PurePath(row.location).parents)
        }

    def convert_publication_choices(self) -> None:
        """Create `publish` and `unpublish` rules from the flags on sources and manifests."""
        stored = self._connection.execute(sa.select(self._tables["sources"])).all()
        choices = {row.source: row.published for row in stored if row.published is not None}
        for source, is_published in choices.items():
            action = "publish" if is_published else "unpublish"
            self._insert_rule(action, self._get_scope(source), source)
        for row in self._manifests.values():
            addresses = self._list_enclosing_addresses(row) | {row.location}
            inherited = {choices[address] for address in addresses if address in choices}
            is_public = not row.restricted if row.published is None else row.published
            would_be_public = True in inherited or not (inherited or row.restricted)
            if choices.get(row.location) is False:
                continue
            if not is_public and (would_be_public or (row.published is False and not inherited)):
                self._insert_rule("unpublish", self._get_scope(row.location), row.location)
            elif row.published and not inherited:
                self._insert_rule("publish", "manifest", row.location)

    def convert_manifest_takedowns(self) -> None:
        """Create take-down rules for manifests. Members of a container share its rule."""
        taken_down = {location for location, row in self._manifests.items() if row.forgotten}
        covered: set[str] = set()
        # Outermost first, so that of two collections that list each other one gets the rule.
        enclosing = {
            location: self._list_enclosing_addresses(self._manifests[location])
            for location in taken_down
        }
        for location in sorted(taken_down, key=lambda key: (len(enclosing[key] & taken_down), key)):
            if covered.isdisjoint(enclosing[location]):
                self._insert_rule("takedown", self._get_scope(location), location)
                covered.add(location)

    def convert_picture_takedowns(self) -> None:
        """Create take-down rules for the canvases and pictures that were flagged."""
        manifests, canvases, pictures = (
            self._tables[name] for name in ("manifests", "canvases", "pictures")
        )
        is_listed = ~manifests.c.forgotten
        taken_down_canvases = sa.select(canvases, manifests.c.location).join(manifests)
        for canvas in self._connection.execute(
            taken_down_canvases.where(is_listed, canvases.c.forgotten)
        ).all():
            images = sa.select(pictures).filter_by(canvas_id=canvas.id, parent_id=None)
            rows = self._connection.execute(images).all()
            paths = [row.image["path"] for row in rows if "path" in row.image]
            name = next(iter(paths), canvas.iiif_id or canvas.uid)
            rule_id = self._insert_rule("takedown", "canvas", name, canvas.location, canvas.id)
            self._link_pictures(rule_id, [row.id for row in rows])
        taken_down_pictures = self._connection.execute(
            sa.select(pictures.c.id, pictures.c.uid, pictures.c.parent_id, manifests.c.location)
            .select_from(pictures.join(canvases).join(manifests))
            .where(is_listed, ~canvases.c.forgotten, pictures.c.forgotten)
        ).all()
        picture_ids = {row.id for row in taken_down_pictures}
        for row in taken_down_pictures:
            if row.parent_id not in picture_ids:
                rule_id = self._insert_rule("takedown", "image", row.uid, row.location)
                self._link_pictures(rule_id, [row.id])

    def _list_enclosing_addresses(self, manifest: Any) -> set[str]:
        addresses = {manifest.location, *self._sources[manifest.id]}
        paths = [PurePath(address) for address in addresses if "://" not in address]
        directories = {str(parent) for path in paths for parent in path.parents}
        return (addresses | directories) - {manifest.location}

    def _get_scope(self, address: str) -> str:
        if address in self._directories:
            return "directory"
        if address not in self._manifests:
            return "source"
        return "collection" if self._manifests[address].kind == "collection" else "manifest"

    def _insert_rule(
        self,
        action: str,
        scope: str,
        target: str,
        location: str | None = None,
        canvas_id: int | None = None,
    ) -> int:
        rules = self._tables["rules"]
        statement = rules.insert().values(
            uid=secrets.token_hex(6),
            action=action,
            scope=scope,
            target=target.encode(errors="replace").decode(),
            location=location or target,
            canvas_id=canvas_id,
            author=AUTHOR,
            time=time.time(),
        )
        return int(self._connection.execute(statement.returning(rules.c.id)).scalar_one())

    def _link_pictures(self, rule_id: int, picture_ids: list[int]) -> None:
        for picture_id in picture_ids:
            link = self._tables["rule_pictures"].insert()
            self._connection.execute(link.values(rule_id=rule_id, picture_id=picture_id))


def _separate_private_fields(connection: sa.Connection, tables: Any) -> None:
    """Move catalogue fields without a documented meaning from `metadata` to `private_metadata`.

    A local manifest has only catalogue fields. In other manifests they are known by their heading.
    """
    stored_rows = connection.scalars(sa.select(tables["catalogue_rows"].c.fields))
    headings = {heading for fields in stored_rows for heading, _ in fields}
    manifests, canvases, changes = tables["manifests"], tables["canvases"], tables["changes"]
    is_local = manifests.c.kind.in_(["folder", "image"])
    for table, joined, owner_column in (
        (manifests, manifests, canvases.c.manifest_id),
        (canvases, canvases.join(manifests), canvases.c.id),
    ):
        query = sa.select(table.c.id, table.c.metadata, is_local).select_from(joined)
        query = query.where(table.c.metadata.is_not(None), sa.true() if headings else is_local)
        last_id = 0
        while rows := connection.execute(
            query.where(table.c.id > last_id).order_by(table.c.id).limit(BATCH_SIZE)
        ).all():
            last_id = rows[-1].id
            updates = []
            for row_id, fields, all_from_catalogue in rows:
                private = [
                    field
                    for field in fields
                    if (all_from_catalogue or field[0] in headings) and not is_public_field(*field)
                ]
                if private:
                    public = [field for field in fields if field not in private]
                    updates.append({"row": row_id, "metadata": public, "private_metadata": private})
            if not updates:
                continue
            connection.execute(table.update().where(table.c.id == sa.bindparam("row")), updates)
            # The search indexes follow the change log.
            updated_ids = [values["row"] for values in updates]
            changed = sa.select(canvases.c.id).where(owner_column.in_(updated_ids))
            connection.execute(changes.delete().where(changes.c.canvas_id.in_(changed)))
            connection.execute(changes.insert().from_select(["canvas_id"], changed))

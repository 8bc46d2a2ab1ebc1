"""The part of migration 0009 that lists the pictures which the former decoder may have misread."""

import sqlalchemy as sa
from alembic import op

_COPIED_COLUMNS = ("digest", "perceptual_hash", "width", "height")
_JPEG_SUFFIXES = ("jpg", "jpeg")


def list_unchecked_images() -> None:
    """Create and fill the table `unchecked_images`."""
    table = op.create_table(
        "unchecked_images",
        sa.Column("picture_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite")),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("perceptual_hash", sa.LargeBinary()),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.PrimaryKeyConstraint("picture_id", name="pk_unchecked_images"),
        sa.ForeignKeyConstraint(
            ["picture_id"],
            ["pictures.id"],
            name="fk_unchecked_images_picture_id",
            ondelete="CASCADE",
        ),
    )
    pictures = sa.table("pictures", *map(sa.column, ("id", "parent_id", "image", *_COPIED_COLUMNS)))
    address = sa.func.replace(sa.func.lower(sa.cast(pictures.c.image, sa.Text)), " ", "")
    is_jpeg = sa.or_(*(address.like(f'%.{suffix}"%') for suffix in _JPEG_SUFFIXES))
    # A JPEG was misread only if it is grey. A hash holds the mean colour in its bytes 2 to 4.
    red, green, blue = (sa.func.substr(pictures.c.perceptual_hash, index, 1) for index in (2, 3, 4))
    query = sa.select(*pictures.c["id", *_COPIED_COLUMNS]).where(
        pictures.c.parent_id.is_(None),
        pictures.c.digest.is_not(None),
        # An image service sends JPEG files that it has converted itself.
        ~address.like('%"service":{%'),
        ~is_jpeg | ((red == green) & (green == blue)),
    )
    op.execute(table.insert().from_select(["picture_id", *_COPIED_COLUMNS], query))

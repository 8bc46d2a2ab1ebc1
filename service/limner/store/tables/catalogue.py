"""Tables for what the sources describe: manifests, canvases, pictures and metadata rows."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    text,
    true,
)

from limner.store.tables.base import (
    ID_TYPE,
    JSON_TYPE,
    define_flag,
    define_id,
    define_reference,
    define_required,
    schema,
)

manifests = Table(
    "manifests",
    schema,
    define_id(),
    define_required("uid", unique=True),
    define_required("kind"),  # A `ManifestKind`. A collection has no canvases.
    define_required("location", unique=True),
    Column("iiif_id", String),
    define_required("version", Integer),
    define_required("label"),
    Column("metadata", JSON_TYPE),
    *(Column(name, String) for name in ("rights", "attribution", "provider", "homepage")),
    Column("identifier", String),
    define_required("restricted", Boolean),  # Part of it came from a non-public location.
    Column("published", Boolean),  # Derived from the rules. It overrides `restricted`.
    define_required("gone", Boolean, default=False),  # Withdrawn: no source lists it now.
    define_required("forgotten", Boolean, default=False),  # Derived from the rules: taken down.
    define_flag("has_published_pictures"),  # Derived from the rules on its images and canvases.
    Column("private_metadata", JSON_TYPE),  # Catalogue fields for signed-in users only.
    Column("previous_location", String),  # Set when it was recognized at a new location.
    Column("relocated_at", Double),
    Column("not_found_job_id", ID_TYPE),  # The first job of the current series of 404 responses.
)

documents = Table(
    "documents",
    schema,
    define_reference("manifest_id", "manifests", primary_key=True),
    define_required("digest", BigInteger),
    define_required("content", LargeBinary),  # The manifest as it was read, compressed with zlib.
    Column("etag", String),
    Column("modified", String),
    Column("stamp", BigInteger, key="checksum"),  # See `store/manifest_checksums.py`.
)

# The sources of earlier jobs. `sync` reads those with plugins again; the others were only sampled.
sources = Table(
    "sources",
    schema,
    Column("source", String, primary_key=True),
    define_required("plugins", JSON_TYPE),
    define_required("typed", Boolean),  # Trusted, because it was given on the command line.
    Column("uid", String, unique=True, index=True),  # Never null. SQLite cannot add NOT NULL.
    # The last job that has ended. See `store/source_outcomes.py`.
    Column("job_id", ID_TYPE),
    Column("synced_at", Double),
    Column("outcome", String),
    Column("cause", String),
    Column("failed_count", BigInteger),
    Column("succeeded_at", Double),
    Column("failing_since", Double),
    Column("schedule", String),  # An interval or, with `time_zone`, a cron expression.
    Column("time_zone", String),
    Column("next_sync_at", Double, index=True),
)

# The sources and collections through which a manifest was last found, and in which job.
origins = Table(
    "origins",
    schema,
    Column("source", String, primary_key=True),
    define_reference("manifest_id", "manifests", primary_key=True, index=True),
    define_required("root", index=True),
    define_required("job_id", ID_TYPE),
    # False for a withdrawn manifest's last sources, so that rules on those still cover it.
    define_required("listed", Boolean, server_default=true()),
    sqlite_with_rowid=False,
)

# The rows of a metadata file, kept so that they apply each time the source is read.
catalogue_rows = Table(
    "catalogue_rows",
    schema,
    Column("source", String, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    define_required("line", Integer),
    define_required("fields", JSON_TYPE),
    define_required("matched", Boolean, default=False),
    Column("sheet", String),  # Null unless the workbook has several sheets with rows.
)

# The columns of a source's metadata file that `--public-columns` named.
public_columns = Table(
    "public_columns",
    schema,
    Column("source", String, primary_key=True),
    Column("heading_key", String, primary_key=True),
)

canvases = Table(
    "canvases",
    schema,
    define_id(),
    define_required("uid", unique=True),
    define_reference("manifest_id", "manifests"),
    define_required("position", Integer),
    Column("iiif_id", String),
    define_required("label"),
    Column("width", Integer),
    Column("height", Integer),
    Column("year", Integer),
    Column("year_end", Integer),
    Column("metadata", JSON_TYPE),
    define_required("digest", BigInteger),  # Of the parsed canvas, to skip unchanged ones.
    define_required(
        "gone", Boolean
    ),  # Withdrawn, not deleted: decisions survive a faulty manifest.
    Column("credits", JSON_TYPE),
    Column("private_metadata", JSON_TYPE),
    Index(None, "manifest_id", "position"),
)

_HAS_CHOICE = text("published IS NOT NULL")

# A row represents one image, and moves to whichever canvas shows that image.
pictures = Table(
    "pictures",
    schema,
    define_id(),
    define_required("uid", unique=True),
    define_reference("canvas_id", "canvases", index=True),
    define_required(
        "slot", Integer
    ),  # The image's index on the canvas, or the region's in its image.
    Column("placement", JSON_TYPE),  # In canvas pixels; null for the whole canvas.
    Column("parent_id", ID_TYPE),  # For a region: the whole image that contains it.
    Column("finder_id", ID_TYPE, key="detector_id"),  # For a region: the plugin that detected it.
    Column("crop", JSON_TYPE),
    Column("score", Double),
    Column("image", JSON_TYPE),
    # Changes when `image` may refer to other pixels. Null if `image` is no longer its address.
    Column("image_key", BigInteger, index=True),
    Column("digest", BigInteger, index=True),  # Of the image's bytes, as read under `digest_key`.
    Column("digest_key", BigInteger),
    Column("width", Integer),
    Column("height", Integer),
    define_required("gone", Boolean),
    define_required("forgotten", Boolean, default=False),  # Derived from the rules: taken down.
    Column("enriched_at", BigInteger),
    Column("perceptual_hash", LargeBinary),
    define_flag("restricted"),  # Its `info.json` declared an IIIF Auth service.
    Column("published", Boolean),  # Derived from the rules. Null: as its manifest.
    define_flag("withheld"),  # Derived: it has an open identity conflict.
    Column("text_share", Double),  # Derived: see `store/text_shares.py`. Null: not transcribed.
    Index(
        None, "forgotten", sqlite_where=text("forgotten = 1"), postgresql_where=text("forgotten")
    ),
    Index(None, "published", sqlite_where=_HAS_CHOICE, postgresql_where=_HAS_CHOICE),
)

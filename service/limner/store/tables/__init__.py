"""The tables, defined in one module per subject. A change needs a file in `migrations/versions`.

The integer `id` is internal to the store, and `uid` is the ID that users see. Times are Unix
seconds. Where a column has a `key`, Python code uses the key, and SQL uses the name.
"""

from limner.store.tables.base import schema
from limner.store.tables.catalogue import (
    canvases,
    catalogue_rows,
    documents,
    manifests,
    origins,
    pictures,
    public_columns,
    sources,
)
from limner.store.tables.catalogue_files import catalogue_files, source_catalogues
from limner.store.tables.derived import (
    activities,
    changes,
    cluster_assignments,
    clusterings,
    identity,
    search_indexes,
    unchecked_images,
)
from limner.store.tables.job_state import (
    cached_images,
    jobs,
    leader_roles,
    problems,
    read_checkpoints,
    tasks,
    workers,
)
from limner.store.tables.plugin_results import (
    IS_TAG,
    TEXT_LABEL,
    TEXT_ORDER,
    features,
    labels,
    links,
    matched_pictures,
    matches,
    plugins,
    recipes,
    results,
    tags,
    texts,
    vectors,
)
from limner.store.tables.publication import identity_conflicts, rule_manifests, rule_pictures, rules
from limner.store.tables.regions import merged_detections, region_merges
from limner.store.tables.remote_sources import image_redirects, streams
from limner.store.tables.review import (
    audit_members,
    audits,
    decisions,
    reviewers,
    reviews,
    sample_members,
    samples,
    tokens,
)
from limner.store.tables.training import examples, models

__all__ = [
    "IS_TAG",
    "TEXT_LABEL",
    "TEXT_ORDER",
    "activities",
    "audit_members",
    "audits",
    "cached_images",
    "canvases",
    "catalogue_files",
    "catalogue_rows",
    "changes",
    "cluster_assignments",
    "clusterings",
    "decisions",
    "documents",
    "examples",
    "features",
    "identity",
    "identity_conflicts",
    "image_redirects",
    "jobs",
    "labels",
    "leader_roles",
    "links",
    "manifests",
    "matched_pictures",
    "matches",
    "merged_detections",
    "models",
    "origins",
    "pictures",
    "plugins",
    "problems",
    "public_columns",
    "read_checkpoints",
    "recipes",
    "region_merges",
    "results",
    "reviewers",
    "reviews",
    "rule_manifests",
    "rule_pictures",
    "rules",
    "sample_members",
    "samples",
    "schema",
    "search_indexes",
    "source_catalogues",
    "sources",
    "streams",
    "tags",
    "tasks",
    "texts",
    "tokens",
    "unchecked_images",
    "vectors",
    "workers",
]

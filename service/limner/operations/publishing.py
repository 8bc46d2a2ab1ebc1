"""Changes which tags are published: plugin policies and stated precisions."""

from collections.abc import Collection

from limner.application import Application
from limner.operations.indexing import update_derived_data
from limner.operations.names import normalize_plugin_name
from limner.review import policies
from limner.review import precision as stated_precision
from limner.review.label_lookup import find_label
from limner.review.policies import Policy
from limner.review.precision import PrecisionView
from limner.sdk.plugin import Publish
from limner.store import samples


def draw_sample(
    app: Application,
    tag: str,
    author: str,
    *,
    precision: float,
    size: int,
    from_score: float | None,
) -> PrecisionView:
    """Draw a random sample of `size` predictions of `tag` for review, replacing any earlier one."""
    with app.database.write() as connection:
        label = find_label(connection, tag)
        return stated_precision.draw_sample(connection, label, precision, size, from_score, author)


def publish_at_precision(app: Application, tag: str) -> PrecisionView:
    """Publish `tag` from the lowest score at which its reviewed sample reaches the precision."""
    with app.database.write() as connection:
        status = stated_precision.publish_threshold(connection, find_label(connection, tag))
    update_derived_data(app)
    return status


def withdraw_precision(app: Application, tag: str) -> Policy:
    """Delete the sample of `tag`, and return the plugin policy that now applies to it."""
    with app.database.write() as connection:
        label = find_label(connection, tag)
        samples.delete_sample(connection, label.id)
        policy = policies.get_policy(connection, label.plugin)
    update_derived_data(app)
    return policy


def update_policy(
    app: Application,
    plugin_name: str,
    *,
    publish: Publish | None = None,
    threshold: float | None = None,
    withhold: Collection[str] = (),
    restore: Collection[str] = (),
) -> Policy:
    """Set what a plugin publishes, and from which score. None keeps the current value.

    `withhold` and `restore` name labels. A withheld label has only its accepted tags published.
    """
    plugin_name = normalize_plugin_name(plugin_name)
    with app.database.write() as connection:
        policies.update_withheld_labels(connection, plugin_name, withhold, restore)
        policy = policies.update_policy(connection, app.settings, plugin_name, publish, threshold)
    update_derived_data(app)
    return policy

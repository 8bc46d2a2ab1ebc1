"""The `limner precision` commands, and `limner policy`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from limner.cli.arguments import get_current_user
from limner.cli.console import JsonOption, open_application, print_json, print_line
from limner.cli.review import ReviewerOption, TagArgument

if TYPE_CHECKING:
    from limner.review.precision import PrecisionView

app = typer.Typer(help="Publish a label at a stated precision.", no_args_is_help=True)


@app.command("draw")
def draw_sample(
    tag: TagArgument,
    precision: Annotated[
        float, typer.Option(help="The fraction of tags that must be correct.")
    ] = 0.9,
    size: Annotated[int, typer.Option(metavar="N", help="How many tags to review.")] = 300,
    from_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Sample all tags from this score up.")
    ] = None,
    reviewer: ReviewerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a random sample of the label's tags, to be reviewed."""
    from limner.operations import publishing

    status = publishing.draw_sample(
        open_application(),
        tag,
        get_current_user(reviewer).name,
        precision=precision,
        size=size,
        from_score=from_score,
    )
    _print_status(status, as_json)


@app.command("show")
def show_precision(tag: TagArgument, as_json: JsonOption = False) -> None:
    """Show the progress of the sample's review, and the threshold that it supports."""
    from limner.review.label_lookup import find_label
    from limner.review.precision import get_precision_status

    with open_application().database.read() as connection:
        status = get_precision_status(connection, find_label(connection, tag))
    _print_status(status, as_json)


@app.command("publish")
def publish_at_precision(tag: TagArgument, as_json: JsonOption = False) -> None:
    """Set the lowest threshold at which the reviewed sample reaches the precision."""
    from limner.operations import publishing

    _print_status(publishing.publish_at_precision(open_application(), tag), as_json)


@app.command("withdraw")
def withdraw_precision(tag: TagArgument) -> None:
    """Return to the plugin's own threshold. The reviews are kept."""
    from limner.operations import publishing

    policy = publishing.withdraw_precision(open_application(), tag)
    print_line(f"{tag} follows the policy of {policy.plugin} again.")


def update_policy(
    plugin: str,
    publish: Annotated[
        Literal["tags", "all", "vouched", "reviewed", "nothing"] | None,
        typer.Option(
            help="tags: tags from the threshold. all: texts too. vouched: only tags that are "
            "accepted or have a stated precision. reviewed: only accepted tags. nothing: no tags."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The score from which tags are published.")
    ] = None,
    withhold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL", help="Publish only the accepted tags of this label. May be repeated."
        ),
    ] = None,
    restore: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Stop withholding this label. May be repeated."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show or set what a plugin publishes. Nothing is run again."""
    from limner.operations import publishing

    policy = publishing.update_policy(
        open_application(),
        plugin,
        publish=publish,
        threshold=threshold,
        withhold=withhold or (),
        restore=restore or (),
    )
    if as_json:
        print_json(policy)
    else:
        print(f"{policy.plugin}: publish {policy.publish}, threshold {policy.threshold}")
        if policy.withheld:
            print(f"Withheld labels: {', '.join(policy.withheld)}")


def _print_status(status: "PrecisionView", as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    tag = status.tag
    print(
        f"The sample of {tag}: {status.accepted:,} accepted, {status.rejected:,} rejected, "
        f"{status.to_review:,} to review."
    )
    claim = f"a precision of {status.precision}, with {status.confidence:.0%} confidence"
    if status.state == "reviewing":
        print(
            f"`limner review queue sample {tag}` lists them. Then run `limner precision publish "
            f"{tag}`."
        )
    elif status.state == "lapsed":
        print("The model has changed, so the guarantee has lapsed. Draw a new sample.")
    elif status.threshold is None:
        print(f"No threshold reaches {claim}. So only accepted tags can be published.")
    else:
        print(f"From a score of {status.threshold:.4f}, {status.vouched_for:,} tags have {claim}.")
    if status.state == "reviewed":
        print(f"`limner precision publish {tag}` applies that threshold.")
    print(f"Pictures with the tag published now: {status.published:,}.")

"""The commands `limner publish`, `unpublish`, `forget` and `resolve`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.arguments import get_current_user, resolve_stored_name
from limner.cli.console import (
    JsonOption,
    open_application,
    print_items,
    print_json,
    print_line,
    print_message,
    print_table,
)
from limner.errors import UsageError

if TYPE_CHECKING:
    from limner.operations.rule_impact import RuleImpact, RuleView
    from limner.store.rules import RuleAction

_NAMES_HELP = "Pictures, image files, canvases, manifests, directories, collections or sources."
_MAX_PRINTED_MANIFESTS = 20
_RULE_ID = re.compile(r"[0-9a-f]{12}")

NamesArgument = Annotated[list[str], typer.Argument(help=_NAMES_HELP)]
UndoOption = Annotated[
    bool, typer.Option("--undo", help="Undo one rule on each name, or by its id.")
]
ReasonOption = Annotated[str | None, typer.Option(help="Why, for the audit trail.")]
AuthorOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides. By default your login name.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show what it would affect.")]


def publish_targets(
    names: NamesArgument,
    undo: UndoOption = False,
    reason: ReasonOption = None,
    author: AuthorOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show these without a token, unless a narrower rule says otherwise. Nothing is run again."""
    _change_rules("publish", names, undo, reason, author, dry_run, as_json)


def unpublish_targets(
    names: NamesArgument,
    undo: UndoOption = False,
    reason: ReasonOption = None,
    author: AuthorOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show these only with a token, wherever they move."""
    _change_rules("unpublish", names, undo, reason, author, dry_run, as_json)


def take_down_targets(
    names: Annotated[list[str] | None, typer.Argument(help=_NAMES_HELP)] = None,
    undo: UndoOption = False,
    list_rules: Annotated[
        bool, typer.Option("--list", help="List every take-down and publication choice.")
    ] = False,
    reason: ReasonOption = None,
    author: AuthorOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take something down: erase its results and cached images, and never enrich it again."""
    if list_rules == bool(names) or (list_rules and undo):
        raise UsageError("Give either the names of what to take down, or --list alone.")
    if names:
        _change_rules("takedown", names, undo, reason, author, dry_run, as_json)
        return
    from limner.operations.rule_impact import build_rule_views
    from limner.store import rules

    with open_application().database.read() as connection:
        views = build_rule_views(connection, rules.list_rules(connection))
    if as_json:
        print_items(views)
    elif views:
        print_rules(views)
    else:
        print_message("There is no take-down or publication choice.")


def resolve_withheld_pictures(
    pictures: Annotated[
        list[str] | None, typer.Argument(help="Ids of withheld pictures. Without any, list them.")
    ] = None,
    is_same: Annotated[
        bool | None,
        typer.Option(
            "--same/--different",
            help="The same image gets the other's rules and reviews. A different one is released.",
        ),
    ] = None,
    other: Annotated[
        str | None, typer.Option(metavar="ID", help="The other picture, if there are several.")
    ] = None,
    author: AuthorOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decide whether withheld pictures are the taken-down or reviewed ones that they resemble."""
    from limner.operations.conflicts import build_conflict_view, resolve_conflicts
    from limner.store.conflicts import list_open_conflicts

    if bool(pictures) != (is_same is not None):
        raise UsageError("Give picture ids together with --same or --different, or none of these.")
    application = open_application()
    if pictures:
        count = resolve_conflicts(
            application,
            pictures,
            "same" if is_same else "different",
            get_current_user(author).name,
            other_uid=other,
        )
        print(json.dumps({"pictures": count}) if as_json else f"Pictures resolved: {count:,}")
        print_message("The next `limner sync` enriches those that were released.")
        return
    with application.database.read() as connection:
        views = [build_conflict_view(conflict) for conflict in list_open_conflicts(connection)]
    if as_json:
        print_items(views)
    elif views:
        rows = [
            (view.picture, view.image, view.other, view.other_image, view.other_state)
            for view in views
        ]
        print_table(["id", "image", "may be", "at", "which was"], rows)
    else:
        print_message("No picture is withheld.")


def print_rules(views: Sequence["RuleView"]) -> None:
    """Print rules as a table."""
    headings = ["id", "time", "author", "action", "scope", "target", "reason"]
    print_table(headings, map(_format_rule, views))


def _format_rule(rule: "RuleView") -> tuple[str, ...]:
    undo_suffix = f", undone by {rule.undone_by}" if rule.undone_by else ""
    has_moved = rule.image not in (None, rule.target)
    return (
        rule.id,
        f"{rule.time.astimezone():%Y-%m-%d %H:%M}",
        rule.author,
        rule.action + undo_suffix,
        rule.scope,
        f"{rule.target}\nnow {rule.image}" if has_moved else rule.target,
        rule.reason or "",
    )


def _resolve_undo_name(name: str) -> str:
    """Return a rule id unchanged, and anything else as the name of a target."""
    is_rule_id = _RULE_ID.fullmatch(name) and not Path(name).exists()
    return name if is_rule_id else resolve_stored_name(name)


def _change_rules(
    action: "RuleAction",
    names: Sequence[str],
    undo: bool,
    reason: str | None,
    author: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    from limner.operations.rules import add_rules, undo_rules

    if not all(name.strip() for name in names):
        raise UsageError("A name is empty. To mean the current directory, write a dot.")
    if undo and reason:
        raise UsageError("--reason is stored with a new rule, so it cannot be given with --undo.")
    application = open_application()
    author = get_current_user(author).name
    if undo:
        targets = [_resolve_undo_name(name) for name in names]
        impact = undo_rules(application, action, targets, author, dry_run=dry_run)
    else:
        targets = [resolve_stored_name(name) for name in names]
        impact = add_rules(application, action, targets, author, reason=reason, dry_run=dry_run)
    if as_json:
        print_json(impact)
    else:
        _print_impact(impact, action, undo, dry_run)


def _print_impact(impact: "RuleImpact", action: "RuleAction", undo: bool, dry_run: bool) -> None:
    if dry_run:
        print("Dry run: nothing has changed.")
    else:
        for rule in impact.rules:
            heading = f"Rule {rule.id} is undone" if undo else f"Rule {rule.id}"
            print_line(f"{heading}: {rule.action} {rule.scope} {rule.target}")
    listed_manifests = impact.affected[:_MAX_PRINTED_MANIFESTS]
    for manifest in listed_manifests:
        print_line(f"  {manifest.pictures:>7,} in {manifest.source}")
    if impact.manifests > len(listed_manifests):
        print(f"  and {impact.manifests - len(listed_manifests):,} more manifests")
    for count, description in (
        (impact.overruled, "Pictures that stay as they are, by another rule or by IIIF Auth"),
        (impact.pages, "Pages that are no longer public, because they show such a region"),
        (impact.withheld, "Similar pictures that are withheld until `limner resolve`"),
    ):
        if count:
            print(f"{description}: {count:,}")
    if action == "takedown":
        state = "may be enriched again" if undo else "are taken down"
    elif undo:
        state = "this rule no longer decides"
    else:
        state = "are public" if action == "publish" else "are shown only with a token"
    print(f"Manifests: {impact.manifests:,}. Pictures that {state}: {impact.pictures:,}")

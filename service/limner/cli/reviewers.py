"""The `limner reviewers` commands."""

from typing import Annotated, Literal

import typer

from limner.cli.console import (
    open_application,
    print_line,
    print_message,
    print_table,
)

app = typer.Typer(help="Give people tokens under their own names.", no_args_is_help=True)


@app.command("add")
def add_reviewer(
    name: str,
    role: Annotated[
        Literal["reviewer", "administrator"] | None,
        typer.Option(help="A reviewer, the default, sees everything and decides on tags."),
    ] = None,
) -> None:
    """Print a new token for this person, and revoke their earlier one."""
    from limner.operations import access

    user, token = access.add_reviewer(open_application(create=True), name, role)
    print_message(f"The token of {user.name} ({user.role}), shown only this once:")
    print(token)


@app.command("list")
def list_reviewers() -> None:
    """List the reviewers with their roles."""
    from limner.store import reviewers

    with open_application().database.read() as connection:
        users = reviewers.list_reviewers(connection)
    print_table(["name", "role"], [(user.name, user.role) for user in users])


@app.command("remove")
def remove_reviewer(name: str) -> None:
    """Revoke a person's access. Their reviews are kept."""
    from limner.operations import access

    user = access.remove_reviewer(open_application(), name)
    print_line(f"{user.name} has no access any more.")

"""The `limner models` commands."""

from pathlib import Path
from typing import Annotated

import typer

from limner.cli.console import JsonOption, open_application, print_items, print_message, print_table
from limner.cli.train import PluginNameArgument

_MAX_VERSION = 10**9

app = typer.Typer(help="List, roll back, export and import trained models.", no_args_is_help=True)


@app.command("list")
def list_models(as_json: JsonOption = False) -> None:
    """List every version of every trained model."""
    from limner.store import models
    from limner.training.versions import build_version_view

    with open_application().database.read() as connection:
        views = [
            build_version_view(connection, version) for version in models.list_versions(connection)
        ]
    if as_json:
        print_items(views)
        return
    rows = [
        (
            view.name,
            view.version,
            "yes" if view.in_use else "",
            view.created.date(),
            f"{view.method}, from {view.taught_by}",
            sum(view.examples.values()),
            "" if view.macro_f1 is None else f"{view.macro_f1:.2f}",
        )
        for view in views
    ]
    print_table(["plugin", "version", "in use", "created", "method", "examples", "macro F1"], rows)


@app.command("rollback")
def roll_back_model(
    name: PluginNameArgument,
    to: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=_MAX_VERSION,
            metavar="VERSION",
            help="By default the previous version. 0 deactivates the model.",
        ),
    ] = None,
) -> None:
    """Activate another version. No version is deleted."""
    from limner.operations import models
    from limner.operations.names import normalize_plugin_name

    application = open_application()
    name = normalize_plugin_name(name)
    active_version = models.roll_back_model(application, name, to)
    if active_version:
        print(f"Version {active_version.version} of {name} is in use.")
    else:
        print(f"No trained model of {name} is in use.")
    if name in application.registry.names:
        print_message(f"`limner apply {name}` updates the stored tags.")
    else:
        print_message(f"Its stored tags stay. `limner policy {name} --publish nothing` hides them.")


@app.command("export")
def export_model(
    name: PluginNameArgument,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="By default NAME.zip.")] = None,
    version: Annotated[
        int | None, typer.Option(min=1, max=_MAX_VERSION, help="By default the one in use.")
    ] = None,
) -> None:
    """Write a model with its card, for another institution."""
    from limner.files import write_atomically
    from limner.operations.names import normalize_plugin_name
    from limner.training import versions

    name = normalize_plugin_name(name)
    with open_application().database.read() as connection:
        content = versions.export_model(connection, name, version)
    out = out or Path(f"{name}.zip")
    write_atomically(out, content)
    print_message(f"Written: {out}. Its README.md is the model card.")


@app.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Its new name.")] = None,
) -> None:
    """Install a model that `limner models export` wrote."""
    from limner.operations import models
    from limner.operations.names import normalize_plugin_name

    application = open_application(create=True, new_model_name=normalize_plugin_name(name or ""))
    with file.open("rb") as archive:
        model = models.import_model(application, archive, name)
    print(f"Imported as version {model.version} of {model.name}.")
    print_message(
        f"`limner evaluate {model.name}` measures it on your pictures; "
        f"`limner apply {model.name}` tags them."
    )

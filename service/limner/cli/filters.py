"""The query and filter options that `search`, `export`, `timeline` and `trends` share."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limner import limits
from limner.cli.arguments import resolve_stored_name

if TYPE_CHECKING:
    from limner.application import Application
    from limner.search.filters import Filters

TagsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--tag", metavar="PLUGIN:LABEL", help="Only with this published tag. May be repeated."
    ),
]
SourceOption = Annotated[
    str | None, typer.Option(help="Only from this manifest, collection or directory.")
]
RightsOption = Annotated[str | None, typer.Option(metavar="URI", help="Only with these rights.")]
YearOption = Annotated[
    int | None, typer.Option(metavar="YEAR", min=-limits.MAX_YEAR, max=limits.MAX_YEAR)
]
LengthOption = Annotated[int | None, typer.Option(metavar="PIXELS", help="In the source image.")]
AspectOption = Annotated[
    float | None, typer.Option(metavar="RATIO", help="The width divided by the height.")
]
TextShareOption = Annotated[
    float | None,
    typer.Option(metavar="FRACTION", help="The part of the area under lines of text, 0 to 1."),
]
QueryTextArgument = Annotated[list[str] | None, typer.Argument(help="Text, in any language.")]
LikeOption = Annotated[str | None, typer.Option(metavar="ID", help="Similar to this picture.")]
ImageOption = Annotated[
    Path | None, typer.Option("--image", exists=True, dir_okay=False, help="Similar to this file.")
]


@dataclass(frozen=True)
class FilterOptions:
    """The values of the filter options. The field names are those of `Filters`."""

    tags: TagsOption = None
    source: SourceOption = None
    rights: RightsOption = None
    year_from: YearOption = None
    year_to: YearOption = None
    min_width: LengthOption = None
    max_width: LengthOption = None
    min_height: LengthOption = None
    max_height: LengthOption = None
    min_aspect: AspectOption = None
    max_aspect: AspectOption = None
    min_text_share: TextShareOption = None
    max_text_share: TextShareOption = None

    @property
    def is_empty(self) -> bool:
        """Whether no filter was given."""
        return all(value in (None, "", []) for value in asdict(self).values())

    def build_filters(self, application: "Application") -> "Filters":
        """Build the search filters. An unknown source or a misspelled tag is an error."""
        from limner.search.filters import Filters
        from limner.store.sources import list_manifest_ids
        from limner.store.visibility import Audience

        source = self.source and resolve_stored_name(self.source)
        filters = Filters(**asdict(replace(self, tags=self.tags or [], source=source)))
        with application.database.read() as connection:
            if source:
                # Raises if the source is unknown.
                list_manifest_ids(connection, source)
            return filters.normalize_tags(connection, Audience.STAFF)


NO_FILTERS = FilterOptions()


def add_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `filter_options` of `command` by an option for each of its fields."""
    options = inspect.signature(FilterOptions).parameters

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in options}
        command(**arguments, filter_options=FilterOptions(**values))

    signature = inspect.signature(command)
    parameters = list(signature.parameters.values())
    index = list(signature.parameters).index("filter_options")
    parameters[index : index + 1] = options.values()
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command

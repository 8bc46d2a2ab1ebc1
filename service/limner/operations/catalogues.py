"""Changes the catalogue that is stored with a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from limner.application import Application
from limner.catalogues import loading
from limner.catalogues.columns import parse_column_mapping
from limner.catalogues.fields import CATALOGUE_FIELDS
from limner.catalogues.loading import LoadedCatalogue
from limner.errors import SourceError, UsageError
from limner.sdk.table_reader import normalize_heading, read_table_bytes
from limner.store import catalogue_files, catalogue_rows


@dataclass(frozen=True, slots=True)
class CatalogueOptions:
    """Changes to the catalogue of some sources. None keeps what is stored."""

    metadata_file: Path | None = None
    columns: Sequence[str] | None = None
    """`FIELD=HEADER` assignments."""
    public_columns: Sequence[str] | None = None


def update_catalogue(app: Application, sources: Sequence[str], options: CatalogueOptions) -> None:
    """Validate and store the catalogue file of `sources`, its mapping and its public columns."""
    loaded = _load_catalogue(app, sources, options)
    public_headings = _resolve_public_headings(app, sources, options, loaded)
    if loaded is None and options.public_columns is None:
        return
    with app.database.write() as connection:
        if loaded:
            loading.save_catalogue(connection, loaded)
        if options.public_columns is not None:
            catalogue_rows.replace_public_columns(connection, sources, public_headings)


def preview_catalogue(
    app: Application, sources: Sequence[str], options: CatalogueOptions
) -> list[str]:
    """Validate as `update_catalogue` does, and return what a job would report. Stores nothing."""
    loaded = _load_catalogue(app, sources, options)
    _resolve_public_headings(app, sources, options, loaded)
    if loaded is None:
        return []
    notices = loading.format_notices(loaded.file)
    if lines := loaded.catalogue.unmatched_lines:
        notices.append(loading.format_unmatched_lines(lines))
    return notices


def _load_catalogue(
    app: Application, sources: Sequence[str], options: CatalogueOptions
) -> LoadedCatalogue | None:
    """Read the given file or, for a new mapping, the stored one. Return None for neither."""
    if options.metadata_file is None and options.columns is None:
        return None
    mapping = parse_column_mapping(options.columns or (), CATALOGUE_FIELDS)
    with app.database.read() as connection:
        stored_files = list(catalogue_files.list_catalogue_files(connection, sources).values())
    path = options.metadata_file
    if path is None:
        if len(stored_files) != 1 or not set(sources) <= set(stored_files[0].sources):
            raise UsageError("`column` needs a catalogue. Give one as `metadata`.")
        path = Path(stored_files[0].path)
    if options.columns is None and stored_files:
        mapping = stored_files[-1].column_mapping
    try:
        return loading.load_catalogue(
            read_table_bytes(path),
            loading.create_resolver(path, sources),
            path,
            sources,
            mapping,
            is_mapping_required=options.columns is not None,
        )
    except SourceError as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def _resolve_public_headings(
    app: Application,
    sources: Sequence[str],
    options: CatalogueOptions,
    loaded: LoadedCatalogue | None,
) -> set[str]:
    """Normalize the public columns. Raises `UsageError` if the catalogue lacks one."""
    public_headings = {normalize_heading(name) for name in options.public_columns or ()} - {""}
    if not public_headings:
        return public_headings
    if loaded:
        headings = loaded.catalogue.filled_headings
    else:
        with app.database.read() as connection:
            headings = catalogue_rows.list_headings(connection, sources)
    if not headings:
        raise UsageError(
            "Public columns need a metadata file. Give one, or name the source that has it."
        )
    if unknown := public_headings - set(map(normalize_heading, headings)):
        raise UsageError(
            f"The metadata file has no filled column {min(unknown)!r}. "
            f"Its columns are: {', '.join(sorted(headings))[:500]}."
        )
    return public_headings

"""The composition root: connects the settings, database, image cache, plugins and search."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from limner.errors import StorageError, UsageError, format_validation_error
from limner.registry import Registry
from limner.sdk import PluginSettings
from limner.settings import Settings
from limner.store import change_log, jobs, models, recipes, workers
from limner.store.database import Database
from limner.store.jobs import Job
from limner.store.models import ModelRepository

if TYPE_CHECKING:
    from limner.images.cache import ImageCache
    from limner.search.engine import SearchEngine

_DATABASE_FILE_NAME = "limner.db"


class Application:
    """The services of one Limner installation. Constructing it does no I/O on the store.

    Use `open_application` to create or migrate the store and to apply the settings to it.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.registry = Registry(settings.plugins, ModelRepository(database))
        self.defers_indexing = False
        """True in a server, where searches and the runner update the indexes, not operations."""

    @cached_property
    def cache(self) -> "ImageCache":
        """The image cache, opened on first use."""
        from limner.images.cache import ImageCache
        from limner.images.cache_storage import open_cache_storage

        storage = open_cache_storage(self.settings.cache_location)
        return ImageCache(self.database, storage, self.settings.cache_size)

    @cached_property
    def search(self) -> "SearchEngine":
        """The search engine with the configured backend, opened on first use."""
        from limner.search.backends.embedded import EmbeddedBackend
        from limner.search.engine import SearchEngine
        from limner.search.indexes.column_index import ColumnIndex

        with self.database.read() as connection:
            store_id = change_log.get_store_id(connection)
        index_directory = self.settings.data_dir / "index" / store_id
        columns = ColumnIndex(index_directory)
        if self.settings.search_url:
            from limner.search.backends.server import ServerBackend

            server = ServerBackend(self.database, self.settings, columns)
            return SearchEngine(self.database, self.registry, server, columns, index_directory)
        embedded = EmbeddedBackend(self.database, index_directory, columns)
        return SearchEngine(self.database, self.registry, embedded, columns, index_directory)

    def get_wait_reason(self, job: Job) -> str | None:
        """Describe the missing worker that blocks `job` in a cluster, or return None."""
        if job.has_ended or not self.settings.redis_url:
            return None
        with self.database.read() as connection:
            return jobs.describe_missing_workers(job, workers.list_live_capabilities(connection))


def open_application(
    settings: Settings, *, create: bool = True, pending_model_name: str = ""
) -> Application:
    """Open and migrate the store, validate the plugin settings and save their policies.

    With `create=False` a missing store is an error, because the working directory is probably
    wrong. `pending_model_name` is a model that is about to be trained and may have settings.
    """
    if not create and not has_store(settings):
        raise UsageError(
            f"There is no Limner data in {settings.data_dir}. Run `limner enrich` first, "
            "or set LIMNER_DATA_DIR to the directory that has it."
        )
    if not settings.database_url:
        create_data_directory(settings)
    application = Application(settings, open_database(settings))
    # In a cluster, settings may refer to plugins that only other workers have.
    if not settings.redis_url:
        application.registry.validate_names(
            set(settings.plugins) - {pending_model_name},
            " in the settings",
            _iter_model_names(application.database),
        )
    _save_configured_policies(application.database, settings)
    return application


def has_store(settings: Settings) -> bool:
    """Return whether a database URL is configured or the SQLite file exists."""
    return bool(settings.database_url) or (settings.data_dir / _DATABASE_FILE_NAME).exists()


def create_data_directory(settings: Settings) -> None:
    """Create `data_dir`, accessible only to its owner, unless it exists."""
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot create the data directory {settings.data_dir}: {error.strerror}. "
            "Set LIMNER_DATA_DIR to a writable directory."
        ) from error


def open_database(settings: Settings) -> Database:
    """Open the configured database and migrate it to the current schema."""
    return Database(settings.database_url or settings.data_dir / _DATABASE_FILE_NAME)


def _iter_model_names(database: Database) -> Iterator[str]:
    """Yield the names of all trained models. The query runs only if the result is consumed."""
    with database.read() as connection:
        yield from models.list_model_names(connection)


def _save_configured_policies(database: Database, settings: Settings) -> None:
    """Store settings such as `threshold`, so that they take effect without running the plugin."""
    if not settings.plugins:
        return
    policies = {name: _parse_policy(name, options) for name, options in settings.plugins.items()}
    with database.read() as connection:
        changed_policies = recipes.find_changed_policies(connection, policies)
    for plugin_id, policy in changed_policies.items():
        with database.write() as connection:
            recipes.apply_policy(connection, plugin_id, policy)


def _parse_policy(plugin_name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    stored_options = {key: options[key] for key in recipes.STORED_SETTINGS if key in options}
    try:
        return PluginSettings(**stored_options).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UsageError(
            f"Bad setting for the plugin {plugin_name}: {format_validation_error(error)}. "
            "Correct it."
        ) from error

"""The Alembic environment. It runs inside the transaction that `Database` has opened."""

from alembic import context

from limner.store.tables import schema

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=schema,
    render_as_batch=True,
)
context.run_migrations()

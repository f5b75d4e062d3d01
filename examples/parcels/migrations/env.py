from alembic import context

from parcels.database import engine
from parcels.models import Base

with engine.begin() as connection:
    # SQLite can alter a column only by copying its table, which a batch does.
    context.configure(connection=connection, target_metadata=Base.metadata, render_as_batch=True)
    context.run_migrations()

"""The service's tokens, and each segment's size."""

from alembic import op
from sqlalchemy import Column, Integer, Text

revision, down_revision = "2", "1"


def upgrade() -> None:
    op.create_table(
        "tokens",
        Column("name", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("rights", Text, nullable=False),
        Column("per_minute", Integer, nullable=False),
        Column("created", Text, nullable=False),
        Column("revoked", Text),
    )
    op.add_column("segments", Column("size", Integer, nullable=False, server_default="0"))
    first = "CAST(number AS BIGINT) * 16384"
    op.execute(
        f"UPDATE segments SET size = (SELECT count(*) FROM entries WHERE id BETWEEN {first} AND {first} + 16383)"
    )

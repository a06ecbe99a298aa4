"""The gallery's tables. Changing them, or what they hold, needs a new `VERSION` and a migration."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

VERSION = 1
metadata = MetaData()

# One row. Writers update it first, which also makes them take turns.
state = Table(
    "state",
    metadata,
    Column("version", Integer, nullable=False),
    Column("change", BigInteger, nullable=False),  # Counts every enrolled image and every deletion.
    Column("last_deletion", BigInteger, nullable=False),
)

# One row: the gallery's own copy of its model's two files.
model = Table(
    "model",
    metadata,
    Column("description", LargeBinary, nullable=False),
    Column("weights", LargeBinary, nullable=False),
)

entries = Table(
    "entries",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),  # Its change.
    Column("subject", Text, nullable=False, index=True),
    Column("eye", Text, nullable=False),
    Column("spectrum", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("code", LargeBinary, nullable=False),
    Column("embedding", LargeBinary, nullable=False),  # Little-endian float16.
)

# What the templates were made from, so that a later model can make them again.
crops = Table(
    "crops",
    metadata,
    Column("id", ForeignKey("entries.id", ondelete="CASCADE"), primary_key=True),
    Column("png", LargeBinary, nullable=False),
    Column("outline", Text, nullable=False),  # JSON, in the crop's pixels; null if the crop is a ready-made strip.
)

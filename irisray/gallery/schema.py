"""The gallery's tables. Changing them, or what they hold, needs a migration and a new `REVISION`."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

REVISION = "2"
SEGMENT = 16_384  # Consecutive ids that are cached and indexed together.
Id = BigInteger().with_variant(Integer, "sqlite")
metadata = MetaData()

# One row. Writers update it first, which also makes them take turns, so ids are committed in order.
state = Table(
    "state",
    metadata,
    Column("change", BigInteger, nullable=False),
    Column("last_id", BigInteger, nullable=False),
    Column("generation", Integer, nullable=False),  # Of the model that answers.
    Column("salt", LargeBinary, nullable=False),  # Of the marks that stand for subjects and pictures.
)

# The gallery's own copy of its model's two files, and during an upgrade those of the next.
models = Table(
    "models",
    metadata,
    Column("generation", Integer, primary_key=True, autoincrement=False),
    Column("description", LargeBinary, nullable=False),
    Column("weights", LargeBinary, nullable=False),
)

entries = Table(
    "entries",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),  # From 0, and never used again.
    Column("subject", Text, nullable=False, index=True),
    Column("eye", Text, nullable=False),
    Column("spectrum", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("origin", Text, nullable=False),  # photo, strip, or template for one that has no crop.
)

templates = Table(
    "templates",
    metadata,
    Column("id", Id, ForeignKey("entries.id", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("generation", Integer, primary_key=True, autoincrement=False),
    Column("template", LargeBinary, nullable=False),  # In the layout of that model's default matcher.
    Column("checksum", BigInteger, nullable=False),
)

# What the templates were made from, so that a later model can make them again.
crops = Table(
    "crops",
    metadata,
    Column("id", Id, ForeignKey("entries.id", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("png", LargeBinary, nullable=False),
    Column("outline", Text, nullable=False),  # JSON, in the crop's pixels; null if the crop is a ready-made strip.
)

# Random tokens, so that no cache can be taken for another history's, as after a restore.
segments = Table(
    "segments",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("content", Text, nullable=False),  # New at every change.
    Column("cut", Text, nullable=False),  # New at every change but an addition.
    Column("size", Integer, nullable=False, server_default="0"),
)

# The marks of deleted subjects and pictures, and the change that deleted them.
tombstones = Table(
    "tombstones",
    metadata,
    Column("mark", Text, primary_key=True),
    Column("change", BigInteger, nullable=False),
)

# Enrolments that may yet be resumed, and the change at which each began.
runs = Table(
    "runs",
    metadata,
    Column("key", Text, primary_key=True),
    Column("change", BigInteger, nullable=False),
)

calibrations = Table(
    "calibrations",
    metadata,
    Column("spectrum", Text, primary_key=True),  # The probes'.
    Column("generation", Integer, nullable=False),
    Column("templates", BigInteger, nullable=False),
    Column("rates", LargeBinary, nullable=False),  # Little-endian float64: see `Calibration`.
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),  # The secret's SHA-256.
    Column("rights", Text, nullable=False),  # With spaces between them.
    Column("per_minute", Integer, nullable=False),
    Column("created", Text, nullable=False),
    Column("revoked", Text),
)

# Triggers refuse to change or delete a row.
audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("time", Text, nullable=False),  # ISO 8601, in UTC.
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("mark", Text),  # The subject's, if it concerns one.
    Column("outcome", Text, nullable=False),
)

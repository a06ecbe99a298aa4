"""The first format."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Text

revision, down_revision = "1", None
Id = BigInteger().with_variant(Integer, "sqlite")
REFUSAL = "'the audit log can only be added to'"


def upgrade() -> None:
    def key(name: str, *kind: object) -> Column:
        return Column(name, *kind, primary_key=True, autoincrement=False)  # type: ignore[arg-type]

    def table(name: str, *keys: Column, **others: type) -> None:
        op.create_table(name, *keys, *(Column(column, kind, nullable=False) for column, kind in others.items()))

    def entry() -> Column:
        return key("id", Id, ForeignKey("entries.id", ondelete="CASCADE"))

    table("state", change=BigInteger, last_id=BigInteger, generation=Integer, salt=LargeBinary)
    table("models", key("generation", Integer), description=LargeBinary, weights=LargeBinary)
    digest = Column("digest", Text, nullable=False, unique=True)
    table("entries", key("id", Id), digest, subject=Text, eye=Text, spectrum=Text, origin=Text)
    op.create_index("ix_entries_subject", "entries", ["subject"])
    table("templates", entry(), key("generation", Integer), template=LargeBinary, checksum=BigInteger)
    table("crops", entry(), png=LargeBinary, outline=Text)
    table("segments", key("number", Integer), content=Text, cut=Text)
    table("tombstones", key("mark", Text), change=BigInteger)
    table("runs", key("key", Text), change=BigInteger)
    table("calibrations", key("spectrum", Text), generation=Integer, templates=BigInteger, rates=LargeBinary)
    table(
        "audit",
        Column("id", Id, primary_key=True),
        Column("mark", Text),
        time=Text,
        actor=Text,
        action=Text,
        outcome=Text,
    )
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(f"CREATE TRIGGER no_{change} BEFORE {change} ON audit BEGIN SELECT RAISE(ABORT, {REFUSAL}); END")
    else:
        op.execute(f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE {REFUSAL}; END $$")
        op.execute("CREATE TRIGGER no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION refuse()")

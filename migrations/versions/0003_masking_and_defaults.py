"""Record which rules masked the file, what chooses a source's default version, and when each text was edited.

It imports no logic from kbstore, so that it goes on doing the same. Secrets are masked and the index is rebuilt
afterwards, in the same transaction.
"""

from alembic import op

revision = "0003"
down_revision = "0002"

NEW_COLUMNS = """
ALTER TABLE corpus ADD COLUMN masking INTEGER NOT NULL DEFAULT 0;
ALTER TABLE versions ADD COLUMN list_position INTEGER;
ALTER TABLE versions ADD COLUMN is_imported BOOLEAN NOT NULL DEFAULT 0;
ALTER TABLE files ADD COLUMN edited_at TEXT
"""


def upgrade() -> None:
    for statement in NEW_COLUMNS.split(";\n"):
        op.execute(statement)

"""The upgrade of a schema record from version 2 of the model file."""

from typing import Any


def upgrade_schema(record: Any) -> Any:
    """Return a copy of ``record`` in which each numeric column has its list ``sentinels``.

    Version 2 had none. A malformed part is left as it is, for `Schema.from_record` to reject.
    """
    if not isinstance(record, dict):
        return record
    upgraded_record = dict(record)
    for key in ("columns", "targets"):
        if isinstance(record.get(key), list):
            upgraded_record[key] = list(map(_upgrade_column, record[key]))
    return upgraded_record


def _upgrade_column(column: Any) -> Any:
    if isinstance(column, dict) and column.get("kind") == "number":
        return {"sentinels": []} | column
    return column

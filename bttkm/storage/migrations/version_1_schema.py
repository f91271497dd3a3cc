"""The upgrade from the input descriptions of version 1 to the schema record of version 2."""

from types import SimpleNamespace
from typing import Any

# The notation of a model that was not fitted by ``bttkm fit``, and so has no ``table_layout_``.
DEFAULT_LAYOUT = SimpleNamespace(inputs=(), separator="", decimal=None, missing=())
DEFAULT_COLUMN_FORMAT = SimpleNamespace(unit="", date_order=None)


def upgrade_schema(estimator: SimpleNamespace) -> dict[str, Any]:
    """Return the record that reads a table as the version 1 ``estimator`` did: dates are in UTC."""
    layout = getattr(estimator, "table_layout_", None) or DEFAULT_LAYOUT
    formats = {(column.name, column.kind): column for column in layout.inputs}
    inputs = estimator.inputs_
    columns = []
    descriptions = zip(inputs.names, inputs.kinds, inputs.levels, strict=True)
    for index, (name, column_type, levels) in enumerate(descriptions):
        column_format = formats.get((name, column_type), DEFAULT_COLUMN_FORMAT)
        column = {"name": name, "kind": column_type}
        if column_type == "number":
            is_empty = _is_empty_input(estimator, index)
            column |= {"unit": column_format.unit, "dash_is_zero": False, "empty": is_empty}
        elif column_type == "category":
            column |= {"levels": levels, "label_type": "text"}
        else:
            column |= {"date_order": column_format.date_order, "zone": "UTC"}
        columns.append(column)
    return {
        "named": hasattr(estimator, "feature_names_in_"),
        "separator": layout.separator,
        "decimal": layout.decimal,
        "missing": list(layout.missing),
        "columns": columns,
        "targets": [],
    }


def _is_empty_input(estimator: SimpleNamespace, index: int) -> bool:
    """Return whether input ``index`` was always missing: it has the range 0 to 0 and no core."""
    ranges = vars(estimator.extent_)
    if not ranges["had_gaps"][index] or ranges["limits"][:, index].any():
        return False
    networks = (network for function in estimator.machines_ for network in function)
    return all(core.input != index for network in networks for core in network.parts)

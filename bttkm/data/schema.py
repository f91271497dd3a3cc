"""The names and types of a model's inputs, for files, data frames and arrays alike.

Importing this module loads only NumPy. pandas and Arrow load when a table is first read.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from bttkm.data.column import UNSEEN, ZONED_DATE_RANGE, Column, Notation
from bttkm.data.spelling import find_columns
from bttkm.errors import InputError, Option
from bttkm.typing import Array
lazy from bttkm.data.convert import encode_values, infer_column
lazy from bttkm.data.frames import fill_masked, get_header, split_columns, to_table
lazy from bttkm.data.record import SchemaFields, decode_schema_fields, encode_schema_fields

__all__ = ["UNSEEN", "Schema"]

MAX_MAGNITUDE = 1e300  # larger values are clipped, so that differences stay finite
_CATEGORICAL_OPTION = Option("categorical_features")


@dataclass(frozen=True)
class Schema:
    """The name and type of each input, and the encoding of its values as numbers.

    Attributes
    ----------
    columns : tuple of Column
        One for each input, in the model's order.
    named : bool
        Whether the columns had names. If not, they are called "0", "1" and so on.
    notation : Notation
        The separator, decimal mark and missing-value markers of the training file.
    targets : tuple of Column
        How each target was read, so that a later file can be scored. Empty if unknown.

    Examples
    --------
    >>> schema = Schema.infer([[1.5, "Delft"], [2.0, "Gouda"]])
    >>> schema.column_types
    ['number', 'category']
    >>> schema.encode([[3.0, "GOUDA"], [None, "Ede"]]).tolist()
    [[3.0, 1.0], [nan, -1.0]]
    """

    columns: tuple[Column, ...]
    named: bool = True
    notation: Notation = Notation()
    targets: tuple[Column, ...] = ()

    @property
    def names(self) -> list[str]:
        """The name of each input."""
        return [column.name for column in self.columns]

    @property
    def required_names(self) -> list[str]:
        """The names of the inputs that are not ignored, which a later table must have."""
        return [column.name for column in self.columns if not column.empty]

    @property
    def column_types(self) -> list[str]:
        """The type of each input: "number", "category" or "date"."""
        return [column.kind for column in self.columns]

    @property
    def levels(self) -> list[list[str]]:
        """The sorted labels of each input. Only a category has any."""
        return [list(column.levels) for column in self.columns]

    @property
    def categorical(self) -> list[bool]:
        """Whether each input is a category."""
        return [column.kind == "category" for column in self.columns]

    @classmethod
    def infer(cls, X: Any, categorical: Any = None, rows: ArrayLike | None = None) -> Schema:
        """Infer the type of each column of a training table.

        A column of identifiers or free text is ignored: it keeps its index and always encodes to
        NaN, and the schema holds none of its values.

        Parameters
        ----------
        X : array, list of rows or data frame, of shape (N, D)
            A frame may be of any library that narwhals or Arrow reads.
        categorical : list of names, list of indices or mask, optional
            The columns that are categories whatever they hold, with every label as a level.
        rows : mask of shape (N,), optional
            The rows to infer from. By default, all rows.

        Returns
        -------
        Schema

        Raises
        ------
        InputError
            If X is not a table, or a column mixes types.
        """
        table = to_table(X)
        names = [str(label) for label in getattr(table, "columns", range(table.shape[1]))]
        find_columns(names, names)  # raises for a duplicate name
        declared_indices = _find_categorical_indices(categorical, names)
        advice = (" Convert the column first, or list it in ", _CATEGORICAL_OPTION, ".")
        columns = []
        for index, values in enumerate(split_columns(table)):
            if rows is not None:
                values = values[np.asarray(rows, bool)]
            with _replace_advice(*advice):
                columns.append(infer_column(names[index], values, index in declared_indices))
        return cls(tuple(columns), named=get_header(table) is not None)

    def encode(self, X: Any) -> Array:
        """Convert a table to numbers.

        A label becomes the index of its level, or `UNSEEN`. A duration becomes seconds, a date the
        seconds since 1970 in the local time of the column's zone, and a missing value NaN.

        Parameters
        ----------
        X : array, list of rows or data frame, with N rows
            If both X and the schema have names, columns are matched by name, and an ignored column
            may be absent. Otherwise they are matched by index.

        Returns
        -------
        ndarray of shape (N, D)
            It may share memory with X, so it must not be written to.

        Raises
        ------
        InputError
            If a column is absent, or has a value that is infinite or of another type.
        """
        table = to_table(X)
        column_count = len(self.columns)
        header = get_header(table) if self.named else None
        if header is None and table.shape[1] != column_count:
            expected = f"bttkm is expecting {column_count} features as input"
            raise InputError(f"X has {table.shape[1]} features, but {expected}.")
        if isinstance(table, np.ndarray) and table.dtype.kind in "biuf" and self._is_identity:
            return self._require_finite(np.asarray(table, float))
        input_indices = [index for index, column in enumerate(self.columns) if not column.empty]
        table_indices = find_columns(header, self.required_names) if header else input_indices
        table_columns = split_columns(table)
        numbers = np.full((len(table), column_count), np.nan, order="F")
        with _replace_advice(" Correct it, or convert the column first."):
            for input_index, table_index in zip(input_indices, table_indices, strict=True):
                column = self.columns[input_index]
                values = table_columns[table_index]
                numbers[:, input_index] = encode_values(column, values, self.notation)
        return self._require_finite(numbers)

    def encode_column(self, values: Any, index: int) -> Array:
        """Convert N ``values`` of the input at ``index`` to (N,) numbers, as `encode` does."""
        if not len(values):
            return np.empty(0)
        values = values.to_pandas() if hasattr(values, "to_pandas") else fill_masked(values)
        schema = Schema((self.columns[index],), named=False, notation=self.notation)
        return schema.encode(pd.Series(values).to_frame())[:, 0]

    def decode_column(self, numbers: ArrayLike, index: int) -> pd.Series:
        """Convert (N,) encoded ``numbers`` back to values of the input at ``index``.

        The values are numbers, durations, labels, or dates in the column's zone (naive for UTC).
        NaN and `UNSEEN` become missing values.
        """
        column = self.columns[index]
        values = pd.Series(column.decode_numbers(numbers), name=column.name).infer_objects()
        if column.zone in (None, "UTC"):
            return values
        values[:] = np.clip(values.to_numpy(), *ZONED_DATE_RANGE)
        is_dst = np.ones(len(values), bool)  # an ambiguous local time is its first occurrence
        return values.dt.tz_localize(column.zone, ambiguous=is_dst, nonexistent="shift_forward")

    def to_record(self) -> dict[str, Any]:
        """Return the schema as JSON-compatible data, in the format of `bttkm.data.record`."""
        fields = SchemaFields(
            **asdict(self.notation), named=self.named, columns=self.columns, targets=self.targets
        )
        return encode_schema_fields(fields)

    @staticmethod
    def from_record(record: Any) -> Schema:
        """Return the schema that `to_record` described. Raise `InputError` if it is invalid."""
        fields = decode_schema_fields(record)
        notation = Notation(fields.separator, fields.decimal, fields.missing)
        return Schema(fields.columns, fields.named, notation, fields.targets)

    @property
    def _is_identity(self) -> bool:
        """Whether `encode` leaves an array of numbers unchanged."""
        return not self.notation.missing and all(
            column.kind == "number" and not column.empty and not column.sentinels
            for column in self.columns
        )

    def _require_finite(self, numbers: Array) -> Array:
        """Return ``numbers`` clipped to `MAX_MAGNITUDE`. Raise `InputError` for an infinity."""
        magnitude = max(np.fmax.reduce(numbers, axis=None), -np.fmin.reduce(numbers, axis=None))
        if not magnitude > MAX_MAGNITUDE:
            return numbers
        if np.isinf(magnitude):
            row, index = np.argwhere(np.isinf(numbers))[0]
            raise InputError(f"Input {self.names[index]!r} is infinite (inf) in row {row}.")
        return np.clip(numbers, -MAX_MAGNITUDE, MAX_MAGNITUDE)


@contextmanager
def _replace_advice(*advice: str | Option) -> Iterator[None]:
    """Re-raise an `InputError` that recommends a file reader option with ``advice`` instead."""
    try:
        yield
    except InputError as error:
        if len(error.args) == 1:
            raise
        raise InputError(error.args[0], *advice) from None


def _find_categorical_indices(categorical: Any, names: list[str]) -> set[int]:
    """Return the indices of the inputs in ``categorical``: names, indices or a mask."""
    if categorical is None:
        return set()
    is_scalar = isinstance(categorical, str) or not np.iterable(categorical)
    entries = [categorical] if is_scalar else list(categorical)
    if len(entries) == len(names) and all(isinstance(entry, bool | np.bool_) for entry in entries):
        return set(np.flatnonzero(entries).tolist())
    for entry in entries:
        valid_entries = names if isinstance(entry, str) else range(len(names))
        if isinstance(entry, bool | np.bool_) or entry not in valid_entries:
            raise InputError(_CATEGORICAL_OPTION, f" lists {entry!r}, which is not an input.")
    return {names.index(entry) if isinstance(entry, str) else int(entry) for entry in entries}

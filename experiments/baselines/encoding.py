"""Encodings of a table's inputs, for other libraries' models."""

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def to_numbers_and_text(X: pd.DataFrame) -> pd.DataFrame:
    """Return ``X`` with dates and booleans as floats, categories as strings, and columns x0, x1…"""
    return pd.DataFrame(
        {f"x{index}": _convert_column(X.iloc[:, index]) for index in range(X.shape[1])}
    )


def _convert_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds()
    if column.dtype.kind in "biuf":
        return column.astype(float)
    return column.astype(object).map(str).astype(object)


def make_numeric_encoder() -> Pipeline:
    """Return an encoder to standardised columns, with no categories or missing values left."""
    return make_pipeline(_make_encoder("passthrough", max_categories=50), StandardScaler())


def make_linear_encoder() -> Pipeline:
    """Return an encoder that standardises numbers and leaves category indicators at 0 or 1.

    A ridge penalty then shrinks a rare level most. Levels with under three rows share a column.
    """
    return _make_encoder(StandardScaler(), min_frequency=3)


def _make_encoder(scaler: StandardScaler | str, **one_hot_options: int) -> Pipeline:
    """Return an encoder that imputes and scales numbers, and one-hot codes categories."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot_encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", sparse_output=False, **one_hot_options
    )
    column_transformer = make_column_transformer(
        (make_pipeline(imputer, scaler), make_column_selector(dtype_include="number")),
        (one_hot_encoder, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(FunctionTransformer(to_numbers_and_text), column_transformer)

"""The upgrade from version 1, an estimator's attributes, to the header of version 2."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from bttkm.serialization import PARAMETER, ArrayStore
from bttkm.storage.archive import Archive
from bttkm.storage.migrations.version_1_decoder import Version1Decoder
from bttkm.storage.migrations.version_1_schema import upgrade_schema

type Json = dict[str, Any]

METHOD_BY_CLASS_PREFIX = {
    "AutoBTTKM": "auto",
    "BTTKM": "train",
    "BTN": "cp",
    "TKRR": "ridge",
    "BayesianALS": "als",
}
MIN_TRIMMED_MEMBERS = 4


def upgrade_archive(archive: Archive, basis: Callable[..., Any] | None) -> Archive:
    """Return the version 2 form of a version 1 ``archive``, given the user's ``basis``, if any."""
    estimator = Version1Decoder(archive.arrays, basis).decode_value(archive.header["model"])
    class_prefix = estimator.record.removesuffix("Regressor").removesuffix("Classifier")
    method = METHOD_BY_CLASS_PREFIX[class_prefix]
    store = ArrayStore(basis_function=basis)
    parameters = {
        name: PARAMETER.encode_value(value, store)
        for name, value in vars(estimator).items()
        if name != "record" and not name.startswith("_") and not name.endswith("_")
    }
    if method == "als":
        schema = None
        model = _upgrade_tensor_model(estimator)
    else:
        schema = upgrade_schema(estimator)
        model = _upgrade_table_model(estimator, store)
    header = {
        "version": 2,
        "method": method,
        "parameters": parameters,
        "schema": schema,
        "model": _store_arrays(model, store),
        "summary": _store_arrays(_upgrade_summary(estimator), store),
        "shared": _store_arrays(store.shared_records, store),
        "basis": archive.header.get("basis"),
    }
    return Archive(header, store.concatenate_arrays())


def _store_arrays(value: Any, store: ArrayStore) -> Any:
    """Return nested ``value`` as JSON data, with each array replaced by its reference."""
    match value:
        case np.ndarray():
            return store.add_array(value)
        case np.generic():
            return value.item()
        case list() | tuple():
            return [_store_arrays(item, store) for item in value]
        case dict():
            return {key: _store_arrays(item, store) for key, item in value.items()}
    return value


def _upgrade_tensor_model(estimator: SimpleNamespace) -> Json:
    return {
        "type": "tensor",
        "cores": [
            {"mean": core.mean, "precision": core.precision} for core in estimator.posterior_
        ],
        "noise_variance": float(estimator.noise_variance_),
        "samples": estimator.n_samples_seen_,
    }


def _upgrade_table_model(estimator: SimpleNamespace, store: ArrayStore) -> Json:
    """Return the regression or classification record. Version 1 has no trend or background."""
    functions = [_upgrade_function(networks, store) for networks in estimator.machines_]
    ranges = vars(estimator.extent_)
    record = {
        "extent": {key: ranges[key] for key in ("limits", "bulk", "had_gaps")}
        | {"averaged": ranges["categorical"]},
        "population": None,
    }
    if hasattr(estimator, "classes_"):
        return record | {
            "type": "classification",
            "functions": functions,
            "classes": PARAMETER.encode_value(estimator.classes_, store),
            "link": _upgrade_class_link(estimator, store),
            "held_out": getattr(estimator, "oof_proba_", None),
        }
    noise = getattr(estimator, "noise_", None)
    oof_predictions = None
    if hasattr(estimator, "oof_mean_"):
        oof_predictions = {
            "parameters": np.array([estimator.oof_mean_, estimator.oof_std_]),
            "folds": np.zeros(len(estimator.oof_mean_), np.int8),
            "shapes": [],
        }
    return record | {
        "type": "regression",
        "function": functions[0],
        "link": {"type": "identity", **_get_floats(estimator.units_, "centre", "scale")},
        "noise": noise and _upgrade_noise(noise, store),
        "trend": None,
        "held_out": oof_predictions,
    }


def _upgrade_class_link(estimator: SimpleNamespace, store: ArrayStore) -> Json:
    if noises := getattr(estimator, "noises_", None):
        return {"type": "probit", "noises": [_upgrade_noise(noise, store) for noise in noises]}
    return {
        "type": "logistic",
        "base": getattr(estimator, "base_log_odds_", np.zeros((len(estimator.machines_), 1))),
        "gain": float(getattr(estimator, "gain_", 1.0)),
        "calibrated": estimator.record.startswith("TKRR"),
    }


def _upgrade_noise(noise: SimpleNamespace, store: ArrayStore) -> Json:
    dispersion_model = noise.shape and {
        "function": _upgrade_network(noise.shape.machine, store),
        "inputs": np.asarray(noise.shape.inputs),
        "limits": list(map(float, noise.shape.limits)),
    }
    return {
        "type": "student",
        "constant": float(noise.variance),
        "modifier": dispersion_model,
        **_get_floats(noise, "doubt", "spread", "dof"),
    }


def _upgrade_function(networks: list[SimpleNamespace], store: ArrayStore) -> Json:
    return {
        "members": [_upgrade_network(network, store) for network in networks],
        "weights": np.full(len(networks), 1.0 / len(networks)),
        "intercept": 0.0,
        "trimmed": len(networks) >= MIN_TRIMMED_MEMBERS,
    }


def _upgrade_network(network: SimpleNamespace, store: ArrayStore) -> Json:
    cores = [
        {
            "input": core.input,
            "basis": _upgrade_basis(core.basis, store),
            "posterior": {"type": "full", "mean": core.mean, "root": _unpack_factor(core.root)},
            "context": core.context,
            "typical": core.typical,
            "effect": float(core.effect),
        }
        for core in network.parts
    ]
    offset = float(network.offset)
    return {"type": "network", "network": network.kind, "cores": cores, "offset": offset}


def _unpack_factor(packed: SimpleNamespace) -> np.ndarray:
    """Return the covariance factor (n, rank) from its scaled, pivoted lower triangle."""
    factor = np.zeros((len(packed.pivots), packed.rank))
    factor[np.tri(len(factor), packed.rank, dtype=bool)] = packed.entries
    return packed.scale * factor[np.argsort(packed.pivots)]


def _upgrade_basis(basis: SimpleNamespace, store: ArrayStore) -> Json:
    """Return the basis's record, and append its functions to ``store.shared_records``."""
    if basis.record == "CategoricalBasis":
        return {"type": "table", "entry": basis.entry, "table": basis.table}
    function_set = _upgrade_function_set(basis.family)
    store.shared_records.append({"family": function_set, "cycle": None, "limits": [None, None]})
    transform = np.vstack([basis.mix, vars(basis)["gap"]])
    return {"type": "numeric", "functions": len(store.shared_records) - 1, "mix": transform}


def _upgrade_function_set(function_set: SimpleNamespace) -> Json:
    if function_set.record == "Cosines":
        warp = function_set.warp
        warp_record = _get_floats(warp, "centre", "scale")
        warp_record |= {"ends": list(map(float, warp.ends)), "table": warp.table}
        return {"type": "cosines", "warp": warp_record, "size": function_set.size}
    record = _get_floats(function_set, "centre", "scale")
    if function_set.record == "Powers":
        return record | {"type": "powers", "size": function_set.size}
    return record | {"type": "custom", "function": None, "size": function_set.n_asked}


def _upgrade_summary(estimator: SimpleNamespace) -> Json:
    if hasattr(estimator, "oof_rows_"):
        return {
            "type": "ensemble",
            "rank": estimator.R_max_,
            "size": estimator.M_max_,
            "tempering": float(estimator.tempering_),
            "sweeps": estimator.n_iter_,
            "held_rows": estimator.oof_rows_,
            "wild_rows": np.empty(0, np.intp),
        }
    record = {"type": "network", "sweeps": estimator.n_iter_, "converged": estimator.converged_}
    attribute_by_key = {
        "rank_precisions": "rank_precisions_",
        "feature_precisions": "feature_precisions_",
        "bounds": "lower_bounds_",
    }
    for key, attribute in attribute_by_key.items():
        record[key] = []
        if hasattr(estimator, "lower_bounds_"):  # one output's values were not in a list
            values = getattr(estimator, attribute)
            values = values if len(estimator.machines_) > 1 else [values]
            record[key] = list(map(np.asarray, values)) if key == "bounds" else values
    return record


def _get_floats(record: SimpleNamespace, *names: str) -> Json:
    return {name: float(getattr(record, name)) for name in names}

"""The upgrade from version 2 to version 3, which renames keys and tags and keeps every array.

Each function takes a record of version 2 and returns that of version 3. Keys that it does not name
are kept, and the records of version 3 validate the result.
"""

from collections.abc import Callable
from typing import Any

from bttkm.serialization import require
from bttkm.storage.archive import Archive
from bttkm.storage.migrations.version_2_schema import upgrade_schema

type Json = dict[str, Any]


def upgrade_archive(archive: Archive) -> Archive:
    """Return the version 3 form of a version 2 ``archive``."""
    header = archive.header
    upgraded_header = header | {
        "version": 3,
        "schema": upgrade_schema(header["schema"]),
        "model": _upgrade_model(header["model"]),
        "summary": _upgrade_summary(header["summary"]),
        "shared": [_upgrade_functions(record) for record in header["shared"]],
    }
    return Archive(upgraded_header, archive.arrays)


def _rename_keys(record: Json, **new_names: str) -> Json:
    """Return a copy of ``record`` in which each keyword, if present, is replaced by its value."""
    return {new_names.get(key, key): value for key, value in record.items()}


def _upgrade_nullable(upgrade: Callable[[Json], Json], record: Json | None) -> Json | None:
    return None if record is None else upgrade(record)


def _upgrade_functions(record: Json) -> Json:
    record = _rename_keys(record, family="function_set")
    record["function_set"] = _rename_keys(record["function_set"], knee="asinh_scale")
    return record


def _upgrade_effect(record: Json) -> Json:
    record = _rename_keys(
        record,
        input="input_index",
        root="covariance_factor",
        deviation="std",
        typical="feature_means",
    )
    record["basis"] = _rename_keys(record["basis"], mix="transform")
    return record


def _upgrade_posterior(record: Json) -> Json:
    record = _rename_keys(
        record, root="covariance_factor", roots="covariance_factors", deviation="std"
    )
    if "shared" in record:
        record["shared"] = _upgrade_posterior(record["shared"])
    return record


def _upgrade_core(record: Json) -> Json:
    record = _rename_keys(
        record,
        input="input_index",
        posterior="core",
        context="mean_environment",
        typical="feature_means",
        effect="effect_variance",
    )
    record["basis"] = _rename_keys(record["basis"], mix="transform")
    record["core"] = _upgrade_posterior(record["core"])
    return record


def _upgrade_member(record: Json) -> Json:
    record = _rename_keys(record, offset_root="offset_factor", runs="inducing_points")
    if record["type"] == "exact":
        record["type"] = "exact_on_training_rows"
    if record["type"] == "sum":
        return record | {
            "type": "additive",
            "effects": list(map(_upgrade_effect, record["effects"])),
        }
    return record | {"cores": list(map(_upgrade_core, record["cores"]))}


def _upgrade_function(record: Json) -> Json:
    record = record | {"members": list(map(_upgrade_member, record["members"]))}
    record["type"] = "trimmed_mean" if record.pop("trimmed") is True else "weighted_sum"
    return record


def _upgrade_auxiliary_model(record: Json) -> Json:
    record = _rename_keys(record, inputs="input_indices")
    record["function"] = _upgrade_member(record["function"])
    return record


def _upgrade_residual_quantiles(record: Json) -> Json:
    return _rename_keys(record, anchors="mean_knots", scores="logits")


def _upgrade_student_noise(record: Json) -> Json:
    record = _rename_keys(
        record,
        doubt="latent_variance_scale",
        spread="between_member_scale",
        modifier="dispersion_model",
    )
    dispersion_model = _upgrade_nullable(_upgrade_auxiliary_model, record["dispersion_model"])
    return record | {"type": "scaled_student", "dispersion_model": dispersion_model}


def _upgrade_noise(record: Json) -> Json:
    if record["type"] == "student":
        return _upgrade_student_noise(record)
    record = _rename_keys(
        record,
        doubt="latent_variance_scale",
        vouched="max_calibrated_variance",
        modifier="dispersion_model",
        shape="residual_quantiles",
        floor="min_mean",
        zeros="zero_model",
    )
    return record | {
        "type": "calibrated",
        "dispersion_model": _upgrade_auxiliary_model(record["dispersion_model"]),
        "residual_quantiles": _upgrade_residual_quantiles(record["residual_quantiles"]),
        "support": _rename_keys(record["support"], kind="type"),
        "zero_model": _upgrade_nullable(_upgrade_auxiliary_model, record["zero_model"]),
    }


def _upgrade_trend(record: Json) -> Json:
    return _rename_keys(record, inputs="input_indices", rises="slopes")


def _upgrade_background(record: Json) -> Json:
    return _rename_keys(record, shares="weights", count="total_weight")


def _upgrade_oof_predictions(record: Json) -> Json:
    record = _rename_keys(record, shapes="residual_quantiles")
    quantiles = list(map(_upgrade_residual_quantiles, record["residual_quantiles"]))
    return record | {"residual_quantiles": quantiles}


def _upgrade_table_model(record: Json) -> Json:
    """Upgrade the keys that a regression and a classification model share."""
    record = _rename_keys(
        record, extent="ranges", held_out="oof_predictions", population="background"
    )
    return record | {
        "ranges": _rename_keys(record["ranges"], bulk="percentile_limits", had_gaps="has_missing"),
        "background": _upgrade_nullable(_upgrade_background, record["background"]),
    }


def _upgrade_regression_model(record: Json) -> Json:
    record = _upgrade_table_model(record)
    return record | {
        "function": _upgrade_function(record["function"]),
        "link": _rename_keys(record["link"], bend="linear_threshold"),
        "noise": _upgrade_nullable(_upgrade_noise, record["noise"]),
        "trend": _upgrade_nullable(_upgrade_trend, record["trend"]),
        "oof_predictions": _upgrade_nullable(_upgrade_oof_predictions, record["oof_predictions"]),
    }


def _upgrade_classification_model(record: Json) -> Json:
    record = _upgrade_table_model(record)
    link = _rename_keys(record["link"], base="intercept", gain="logit_scale")
    if "noises" in link:
        link["noises"] = list(map(_upgrade_student_noise, link["noises"]))
    return record | {"functions": list(map(_upgrade_function, record["functions"])), "link": link}


def _upgrade_model(record: Json) -> Json:
    match record["type"]:
        case "regression":
            return _upgrade_regression_model(record)
        case "classification":
            return _upgrade_classification_model(record)
        case "several":
            parts = list(map(_upgrade_regression_model, record["parts"]))
            return {"type": "multi_output", "parts": parts}
    require(record["type"] == "tensor", f"model.type: unknown type {record['type']!r:.60}")
    return record


def _upgrade_summary(record: Json) -> Json:
    if record["type"] == "several":
        return {"type": "multi_output", "parts": list(map(_upgrade_summary, record["parts"]))}
    return _rename_keys(
        record,
        bounds="elbos",
        size="basis_count",
        held_rows="oof_indices",
        wild_rows="outlier_indices",
    )

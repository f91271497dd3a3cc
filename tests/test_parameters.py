import numpy as np
import pytest
from small_models import fit_estimator, make_dataset

from bttkm import InputError
from bttkm.parameters import NONE, check_parameters, require_choice, require_integer, require_subset

X, y = make_dataset(40)


@pytest.mark.parametrize(
    ("constraint", "valid_values", "invalid_values"),
    [
        (require_integer(2), [2, np.int32(9)], [1, 2.0, True, "2", None, np.nan, [2]]),
        (require_choice("a", "b"), ["a", np.str_("b")], ["c", None, ["a"], np.array(["a", "b"])]),
        (require_subset(["a", "b"]), [["a"], ("b", "a"), {"a"}], [[], "a", ["c"], [["a"]], None]),
        (require_integer(1) | NONE, [1, None], [0, "None"]),
    ],
)
def test_constraint_separates_valid_and_invalid_values(constraint, valid_values, invalid_values):
    assert all(map(constraint.is_satisfied, valid_values))
    assert not any(map(constraint.is_satisfied, invalid_values))


def test_error_names_parameter_constraint_and_value():
    with pytest.raises(InputError, match=r"^R_max must be .* at least 1, or None; got 0\.$"):
        check_parameters({"unconstrained": -1, "R_max": 0})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("member_types", []),
        ("member_types", ["forest"]),
        ("member_types", "kernel"),
        ("outliers", "drop"),
        ("target", "gamma"),
        ("n_members", 1),
        ("M_max", 2.5),
        ("weights", "frequency"),
        ("n_jobs", 0),
    ],
)
def test_fit_rejects_invalid_parameter(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        fit_estimator("AutoBTTKMRegressor", X, y, **{name: value})

import pytest

from bttkm.experiments.runner.arguments import normalize_arguments


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("dataset.target=2019_20", "dataset.target='2019_20'"),
        ("dataset.target=1.50,price,TRUE", "dataset.target='1.50',price,'TRUE'"),
        ("dataset.missing=[-999, 1e3]", "dataset.missing=['-999', '1e3']"),
        ("hydra.run.dir=2027_01", "hydra.run.dir='2027_01'"),
    ],
)
def test_name_that_looks_like_number_is_quoted(override, expected):
    assert normalize_arguments([override]) == [expected]


@pytest.mark.parametrize(
    "override",
    [
        "dataset.target='1,2'",
        "dataset.target=null",
        "dataset.id=294",
        "dataset.path=2019_20.csv",
        "a0=1e-3,1_0",
        "hydra.run.dir=runs/${seed}",
    ],
)
def test_other_override_is_unchanged(override):
    assert normalize_arguments([override]) == [override]

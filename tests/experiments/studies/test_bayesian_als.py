from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from bttkm import BayesianALS
from bttkm.als.recursion import estimate_float_count
from bttkm.als.train_algebra import select_ranks_by_tolerance
from bttkm.experiments.run import main
from bttkm.experiments.studies.bayesian_als import Scenario, read_image, recover_tensor_train

TOY_OVERRIDES = [
    "trials=2",
    "samples=[1,4]",
    "snrs=[0,20]",
    "snr_samples=2",
    "image_size=32",
    "n_jobs=1",
]
RAMP = np.add.outer(np.arange(16), 8 * np.arange(16)).astype(np.uint8)


def run_study(output_directory, *overrides):
    main(
        ["experiment=bayesian_als", f"hydra.run.dir={output_directory}", *TOY_OVERRIDES, *overrides]
    )


def test_errors_on_random_trains_match_published_errors():
    model = BayesianALS(3, prior_covariance=200.0**2, max_iter=5, tol=0)
    scenarios = [Scenario("samples", 0, [1, 10, 100])]
    rows = [
        row
        for seed in range(3)
        for row in recover_tensor_train((5, 5, 5), model, 10, scenarios, seed)
    ]
    errors = pd.DataFrame(rows).groupby(["method", "samples"])["error"].mean()
    assert (errors["Bayesian ALS"] < 1.25 * np.array([0.84, 0.30, 0.10])).all()
    assert_allclose(errors["ALS"], 0.75, rtol=0.25)


def test_intervals_cover_random_trains_after_ten_samples():
    model = BayesianALS(3, prior_covariance=200.0**2, max_iter=5, tol=0)
    scenarios = [Scenario("samples", 0, [10])]
    rows = [
        row
        for seed in range(20)
        for row in recover_tensor_train((5, 5, 5), model, 10, scenarios, seed)
    ]
    assert 0.92 < pd.DataFrame(rows)["coverage95"].mean() < 0.97


def test_default_image_needs_under_one_gigabyte():
    tensor = read_image(None, 256).reshape((4,) * 8)
    assert (
        8 * estimate_float_count(tensor.shape, select_ranks_by_tolerance(tensor, 0.1), [1e6] * 8)
        < 1e9
    )


def test_run_writes_table_and_figures(tmp_path, capsys):
    run_study(tmp_path)
    for name in ("errors.png", "errors.pdf", "errors.tex", "image.png", "image.pdf"):
        assert (tmp_path / name).stat().st_size > 0
    assert "ALS on the average" in capsys.readouterr().out
    with np.load(tmp_path / "pictures.npz") as images:
        assert images["ALS on the average 10"].shape == (32, 32)
    results = pd.read_csv(tmp_path / "results.csv")
    errors = results.groupby(["study", "method", "snr", "samples"])["error"].mean()
    assert errors["image", "Bayesian ALS", 0, 10] < 0.5 * errors["image", "ALS", 0, 10]
    assert errors["snr", "Bayesian ALS", 20, 2] < 0.2 * errors["snr", "Bayesian ALS", 0, 2]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("image_size=100", "image_size must be a power of two"),
        ("shape=[5]", "shape needs two or more axes"),
        ("image=missing.png", "missing.png"),
        ("image_size=256 image_rank_tol=0.001", "raise image_rank_tol"),
    ],
)
def test_invalid_key_exits_with_its_name(tmp_path, monkeypatch, override, message):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=4e9))
    with pytest.raises(SystemExit, match=message):
        run_study(tmp_path, *override.split())


def test_read_image_is_independent_of_file_format(tmp_path):
    grey = Image.fromarray(RAMP)
    exif = Image.Exif()
    exif[0x0112] = 3  # stored upside down
    transparent = Image.merge("LA", [Image.new("L", grey.size, 0), Image.fromarray(255 - RAMP)])
    grey.convert("RGB").save(tmp_path / "colour.png")
    grey.convert("P").save(tmp_path / "palette.gif")
    grey.convert("CMYK").save(tmp_path / "cmyk.tiff")
    grey.rotate(180).save(tmp_path / "rotated.png", exif=exif)
    transparent.save(tmp_path / "transparent.png")
    Image.fromarray(RAMP.astype(np.uint16) * 257).save(tmp_path / "16_bit.png")
    for path in tmp_path.iterdir():
        assert_allclose(
            read_image(path, 16), RAMP * (255 / RAMP.max()), atol=0.01, err_msg=path.name
        )

import pandas as pd
import pytest
from command_line import get_error_message, run_command

TOY = ["splits=2", "R_max=2", "M_max=6", "max_iter=8"]


def test_both_methods_are_scored_on_same_splits(tmp_path, capsys):
    options = ["experiment=posterior", "datasets=[yacht]", "n_chains=2", "n_draws=20"]
    results = run_command(tmp_path, *options, *TOY).set_index(["model", "split"])
    stds = pd.read_csv(tmp_path / "latent_stds.csv")
    ratios = (stds["variational"] / stds["gibbs"]).groupby(stds["split"]).median()
    assert results.loc["variational", "std_ratio"].tolist() == pytest.approx(ratios.tolist(), 1e-5)
    assert results.loc["gibbs", "r_hat"].notna().all()
    assert (results["rmse"] < 7.5).all()  # half the std of the target
    assert (tmp_path / "posterior.pdf").exists()
    assert "SD ratio" in capsys.readouterr().out

    sampler = ["dataset=yacht", "model=gibbs", "model.n_chains=2", "model.n_draws=20"]
    uci_results = run_command(tmp_path / "uci", *sampler, *TOY)
    assert uci_results["nll"].tolist() == pytest.approx(results.loc["gibbs", "nll"].tolist())


@pytest.mark.parametrize("override", ["network=gp", "network=abc", "datasets=[abc]", "n_draws=1"])
def test_invalid_setting_is_named(tmp_path, override):
    message = get_error_message(tmp_path, "experiment=posterior", override)
    assert override.split("=")[0] in message

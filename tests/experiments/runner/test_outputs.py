import json

import pytest
from command_line import LINEAR_OVERRIDES, get_error_message, read_files, run_command

from bttkm.experiments.run import main
from bttkm.experiments.runner.outputs import MANIFEST_FILE, StagedOutputs

SAVING_OVERRIDES = [*LINEAR_OVERRIDES, "save_models=true"]


def publish_texts(directory, texts, input_paths=(), has_succeeded=True):
    outputs = StagedOutputs(directory, input_paths)
    for name, text in texts.items():
        (outputs.directory / name).write_text(text)
    outputs.publish_files(should_remove_stale=has_succeeded)
    return read_files(directory).keys() - {MANIFEST_FILE}


def test_directory_holds_only_new_run_and_cache_still_resumes(tmp_path):
    directory = tmp_path / "reused"
    cache = f"cache={directory}/cache"
    first = run_command(directory, *LINEAR_OVERRIDES, cache)
    run_command(directory, "experiment=compare", "datasets=[yacht]", "models=[linear]", "splits=1")
    run_command(directory, *SAVING_OVERRIDES)
    second = run_command(directory, *LINEAR_OVERRIDES, cache)
    assert second["fit_seconds"].equals(first["fit_seconds"])
    run_command(tmp_path / "new", *LINEAR_OVERRIDES, f"cache={tmp_path}/new/cache")
    assert read_files(directory).keys() == read_files(tmp_path / "new").keys()
    assert not (directory / "models").exists()


def test_rejected_run_changes_no_output(tmp_path):
    run_command(tmp_path, *SAVING_OVERRIDES, "hydra.output_subdir=null")
    expected = read_files(tmp_path)
    get_error_message(tmp_path, "model.prior=flat", "hydra.output_subdir=null")
    assert read_files(tmp_path) == expected


def test_stale_files_outlive_failed_run_until_next_success(tmp_path):
    publish_texts(tmp_path, {"a": "1"})
    assert publish_texts(tmp_path, {"b": "2"}, has_succeeded=False) == {"a", "b"}
    assert publish_texts(tmp_path, {"c": "3"}) == {"c"}


def test_unrecorded_edited_and_input_files_are_not_removed(tmp_path):
    publish_texts(tmp_path, {"stale": "1", "edited": "2", "input": "3"})
    (tmp_path / "edited").write_text("by the user")
    (tmp_path / "scores.csv").write_text("by the user")
    names = publish_texts(tmp_path, {}, [tmp_path / "input"])
    assert names == {"edited", "input", "scores.csv"}


def test_manifest_cannot_remove_file_outside_its_directory(tmp_path):
    publish_texts(tmp_path, {"outside": "1"})
    digest = json.loads((tmp_path / MANIFEST_FILE).read_text())["digests"]["outside"]
    manifest = {"digests": dict.fromkeys(["../outside", f"{tmp_path}/outside"], digest)}
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / MANIFEST_FILE).write_text(json.dumps(manifest | {"data_files": []}))
    publish_texts(tmp_path / "run", {})
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("content", ["", "[]", '{"digests": 3}'])
def test_corrupt_manifest_removes_nothing(content, tmp_path):
    publish_texts(tmp_path, {"a": "1"})
    (tmp_path / MANIFEST_FILE).write_text(content)
    assert publish_texts(tmp_path, {"b": "2"}) == {"a", "b"}


@pytest.mark.parametrize(
    ("name", "sweep_overrides"),
    [
        ("results.csv", []),
        ("scores.csv", []),
        ("results.csv", ["-m", "hydra.sweep.subdir=."]),
        ("summary.csv", ["-m"]),
    ],
)
def test_input_is_never_overwritten(name, sweep_overrides, houses, tmp_path):
    houses.to_csv(tmp_path / name, index=False)
    expected = (tmp_path / name).read_bytes()
    overrides = ["dataset=file", f"dataset.path={tmp_path / name}", "dataset.target=price"]
    message = get_error_message(tmp_path, *overrides, "model=linear", "splits=1", *sweep_overrides)
    assert "would overwrite the input" in message
    assert (tmp_path / name).read_bytes() == expected


def test_redraw_keeps_models_in_place_and_replaces_another_run(tmp_path):
    run_command(tmp_path / "source", *SAVING_OVERRIDES)
    expected = read_files(tmp_path / "source")
    main([f"redraw={tmp_path}/source"])
    assert read_files(tmp_path / "source") == expected
    run_command(tmp_path / "other", *SAVING_OVERRIDES, "splits=3")
    main([f"redraw={tmp_path}/source", f"hydra.run.dir={tmp_path}/other"])
    assert len(list((tmp_path / "other/models").iterdir())) == 2

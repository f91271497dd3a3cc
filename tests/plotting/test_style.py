"""The shared figure style."""

import io
from xml.etree import ElementTree

import matplotlib
import pytest

from bttkm.plotting.style import create_figure, format_label, save_figure


@pytest.fixture(autouse=True)
def isolated_rc_params():
    with matplotlib.rc_context():
        yield


def test_draws_user_text_literally():
    texts = ["=1+1", "$x^2$", "a_b & 50%", r"$\nonsense{$", r"\$5", "_hidden"]
    figure, ax = create_figure()
    for text in texts:
        ax.plot([0], label=format_label(text))
    ax.legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    drawn = {text.lstrip("\u200b") for text in ElementTree.fromstring(svg.getvalue()).itertext()}
    assert drawn >= set(texts)


def test_saved_figure_is_reproducible(tmp_path):
    for stem in ("a.1", "b.1"):
        figure, ax = create_figure(figsize=(1, 1))
        ax.axis("off")
        ax.plot([0, 1])
        save_figure(figure, tmp_path / stem)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert sorted(files) == ["a.1.pdf", "a.1.png", "b.1.pdf", "b.1.png"]
    assert (files["a.1.pdf"], files["a.1.png"]) == (files["b.1.pdf"], files["b.1.png"])
    assert b"CreationDate" not in files["a.1.pdf"]

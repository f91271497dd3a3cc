import pandas as pd
import pytest
from matplotlib.figure import Figure

from bttkm.cli import main


@pytest.fixture
def run_on_table(tmp_path, monkeypatch, capsys):
    """A function that writes table.csv, runs a command with no figure, and returns its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)

    def run_command(command, table, exit_status=0):
        pd.DataFrame(table).to_csv("table.csv", index=False)
        assert main(command.split()) == exit_status
        output = capsys.readouterr()
        return output.err if exit_status else output.out

    return run_command

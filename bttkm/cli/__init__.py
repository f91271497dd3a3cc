"""The `bttkm` command."""

from bttkm.cli.entry_point import main

__all__ = ["main"]

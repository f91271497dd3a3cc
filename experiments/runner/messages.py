"""The short messages with which ``bttkm-run`` exits."""

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from bttkm.errors import InputError

EXPECTED_ERRORS = (InputError, OSError, ArithmeticError, HydraException, OmegaConfBaseException)
COLLAPSE_CAUSE = "collapsed to f = 0"


def format_error(error: Exception) -> str:
    """Return the message of ``error``, without the search paths and advice that Hydra adds."""
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"{group} must be one of {', '.join(error.options)}, not {name}"
    if isinstance(error, OverrideParseException):
        key, _, value = error.override.partition("=")
        is_list = value.startswith("[")
        quoted = f"['{value[1:-1]}']".replace(",", "','") if is_list else f"'{value}'"
        return f'Cannot read {error.override}. Quote a value twice, as in "{key}={quoted}".'
    if isinstance(error, HydraException | OmegaConfBaseException):
        first_line = str(error).strip().splitlines()[0]
        if first_line.startswith("Ambiguous value"):
            return f"{first_line}: add -m to sweep over it, or put the text in quotes"
        return f"{first_line.rstrip('.')}. Check the key and its value against bttkm-run --help."
    return str(error)


def summarize_failure(failure: str) -> str:
    """Return the word that stands for the message ``failure`` in a table or heat map cell."""
    return "collapsed" if COLLAPSE_CAUSE in failure else "failed"

"""Adjustments to the command line, so that Hydra's parser reads it as the user meant it."""

import re
from pathlib import Path

# Keys whose values are names or paths, even when they look like numbers or booleans.
_TEXT_KEY = re.compile(
    r"\+*(dataset(\.(target|sheet|path|missing|name))?|model|datasets|models|tables|image|cache"
    r"|hydra\.(run|sweep)\.dir)"
)
_NON_TEXT_LITERAL = re.compile(r"[+-]?([\d.][\d_.]*(e[+-]?[\d_]+)?|inf|nan)|true|false", re.I)


def normalize_arguments(arguments: list[str]) -> list[str]:
    """Return ``arguments`` with flags first, ``~`` expanded, and number-like names quoted.

    Hydra's parser accepts a flag only before or after all the overrides, and no bare ``~``.

    Examples
    --------
    >>> normalize_arguments(["dataset.target=2019_20", "-m", "R_max=1_0"])
    ['-m', "dataset.target='2019_20'", 'R_max=1_0']
    """
    flags = [argument for argument in arguments if not is_override(argument)]
    overrides = [_quote_text_values(argument) for argument in filter(is_override, arguments)]
    return [_expand_home(argument) for argument in flags + overrides]


def is_override(argument: str) -> bool:
    """Return whether ``argument`` has the form ``key=value``, and is no flag."""
    return "=" in argument and not argument.startswith("-")


def _expand_home(argument: str) -> str:
    return re.sub(r"(?<=[=,\['\"])~(?=/)", lambda _: str(Path.home()), argument)


def _quote_text_values(override: str) -> str:
    """Quote each item of a text key's value that Hydra would convert to a number or a boolean."""
    key, _, value = override.partition("=")
    if not _TEXT_KEY.fullmatch(key) or re.search(r"['\"({\\]", value):
        return override
    tokens = re.split(r"(\s*[\[\],]\s*)", value)
    quoted = [f"'{token}'" if _NON_TEXT_LITERAL.fullmatch(token) else token for token in tokens]
    return f"{key}={''.join(quoted)}"

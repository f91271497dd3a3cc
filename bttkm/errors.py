"""The one exception for bad input. Any other exception from this package is a bug."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A setting that a message names, by its Python name, with a value if one is meant."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class InputError(ValueError):
    """A table, a file or a setting cannot be used. The message names the cause and the fix.

    The arguments are the parts of the message. Each front end formats an `Option` in its syntax.

    Examples
    --------
    >>> error = InputError("Lower ", Option("R_max"), ".")
    >>> str(error), error.format_message(lambda option: "--" + option.name)
    ('Lower R_max.', 'Lower --R_max.')
    """

    def format_message(self, format_option: Callable[[Option], str]) -> str:
        """Return the message, with each `Option` converted to text by ``format_option``."""
        return "".join(
            format_option(part) if isinstance(part, Option) else str(part) for part in self.args
        )

    def __str__(self) -> str:
        return self.format_message(str)


@contextmanager
def convert_value_errors() -> Iterator[None]:
    """Convert a `ValueError` from a library's validation of user input to an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from None

"""One description of the parameters, for the estimators that share them."""

from collections.abc import Callable
from inspect import cleandoc


def insert_parameter_docs[T: type](parameters: str) -> Callable[[T], T]:
    """Return a decorator that replaces ``{parameters}`` in a class's docstring."""

    def format_docstring(cls: T) -> T:
        cls.__doc__ = cleandoc(cls.__doc__ or "").replace("{parameters}", cleandoc(parameters))
        return cls

    return format_docstring

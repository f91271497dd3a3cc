"""The labels of a category in a training file, with the spellings of one label merged."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from bttkm.data.column import POOLED_LEVEL
from bttkm.data.identifiers import select_levels
from bttkm.data.parsing.cells import Cells
from bttkm.data.spelling import BOOLEAN_DIGITS, make_caseless_key, normalize_text
from bttkm.errors import InputError, Option
from bttkm.text import format_list

MAX_SHORT_CODE_LENGTH = 2  # in a code this short, letter case may or may not be significant
_ALLELE_PAIRS = re.compile(r"(?:([a-z]\d?)[/|]?\1[ ,;_-]*)+")  # AAbb, A/a b/b and R1r1


class Labels(NamedTuple):
    """Each row's label, and the spellings that were merged into a more frequent one."""

    values: pd.Categorical
    merged_spellings: list[str]


def read_labels(cells: Cells, letter_case: str | None, keep_all: bool = True) -> Labels:
    """Return each row's label in its most frequent spelling.

    ``letter_case`` is "keep", "ignore", or None to decide from the spellings. Unless ``keep_all``,
    the labels that `select_levels` pools become `POOLED_LEVEL`.
    """
    selection = select_levels(cells, keep_all)
    texts = [normalize_text(text) for text in cells.texts.filter(selection.is_level).to_pylist()]
    spellings_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(texts, cells.counts[selection.is_level], strict=True):
        spellings_by_key[make_caseless_key(text)][text] += count
    distinct_keys = _find_case_sensitive_keys(cells.name, spellings_by_key, letter_case)
    label_by_text = {
        text: text if key in distinct_keys else spellings.most_common(1)[0][0]
        for key, spellings in spellings_by_key.items()
        for text in spellings
    }
    labels = np.full(len(cells.texts), None, object)
    labels[selection.is_level] = [label_by_text[text] for text in texts]
    labels[selection.is_pooled] = POOLED_LEVEL
    levels = pd.Index(sorted(set(labels) - {None}), dtype=object)
    codes = levels.get_indexer(labels)[cells.codes]
    merged_spellings = [text for text, label in label_by_text.items() if text != label]
    return Labels(pd.Categorical.from_codes(codes, levels), merged_spellings)


def _find_case_sensitive_keys(
    column_name: str, spellings_by_key: dict[str, Counter[str]], letter_case: str | None
) -> set[str]:
    """Return the caseless keys whose spellings are different labels.

    Raise `InputError` for short codes such as "M" and "m", unless other labels of the column show
    that letter case is significant.
    """
    if letter_case is not None:
        return set(spellings_by_key) if letter_case == "keep" else set()
    variants = {
        key: spellings
        for key, spellings in spellings_by_key.items()
        if len(spellings) > 1 and key not in BOOLEAN_DIGITS
    }
    distinct_keys = {key for key, spellings in variants.items() if _is_case_coded(key, spellings)}
    short_keys = [key for key in variants if len(key) <= MAX_SHORT_CODE_LENGTH]
    if short_keys and not distinct_keys:
        raise InputError(
            f"Column {column_name!r} has the codes {format_list(variants[short_keys[0]])}. Pass ",
            Option("letter_case", "ignore"),
            " if they mean the same, or ",
            Option("letter_case", "keep"),
            " if they do not.",
        )
    if distinct_keys:  # XBY and XbY, beside XBXb and XbXb
        distinct_keys.update(key for key in variants if _find_irregular_spellings(variants[key]))
    return distinct_keys.union(short_keys)


def _is_case_coded(key: str, spellings: Collection[str]) -> bool:
    """Return whether letter case carries information in these ``spellings`` of ``key``.

    Inconsistent typing gives lower case, upper case and capitalised words, and at most one other
    spelling, such as McDonald. Genotypes (AAbb, AaBb) and units (mW, MW) do not.
    """
    is_short = len(key) <= MAX_SHORT_CODE_LENGTH
    if _ALLELE_PAIRS.fullmatch(key):
        return not is_short or any(text.istitle() for text in spellings)
    return len(_find_irregular_spellings(spellings)) >= (1 if is_short else 2)


def _find_irregular_spellings(spellings: Collection[str]) -> set[str]:
    """Return the ``spellings`` with a word that is not lower case, upper case or capitalised."""
    return {
        text.removesuffix(".")
        for text in spellings
        for word in re.findall(r"\w+", text)
        if word not in (word.lower(), word.upper(), word.capitalize())
    }

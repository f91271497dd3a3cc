"""Vectorised regular expressions over Arrow arrays of text."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bttkm.typing import Array

type Mask = NDArray[np.bool_]
type Integers = NDArray[np.integer]

TEXT = pa.large_string()
LETTER = r"a-z\x{80}-\x{10ffff}"  # for use inside [ ]; the exact \pL is slow to compile


def match_texts(texts: pa.Array, pattern: str, candidates: Mask | None = None) -> Mask:
    """Return a mask of the ``texts`` that ``pattern`` matches in full, ignoring letter case.

    If the mask ``candidates`` is given, the other texts are False without being tested.
    """
    if candidates is None:
        return np.asarray(pc.match_substring_regex(texts, f"(?i)^(?:{pattern})$"))
    is_match = candidates.copy()
    if candidates.any():
        is_match[candidates] = match_texts(texts.filter(candidates), pattern)
    return is_match


def transform_matches(texts: pa.Array, pattern: str, transform: Callable[[str], str]) -> pa.Array:
    """Return ``texts``, with ``transform`` applied to each text that contains ``pattern``."""
    is_match = pc.match_substring_regex(texts, pattern)
    replacements = [transform(text) for text in texts.filter(is_match).to_pylist()]
    if not replacements:
        return texts
    return pc.replace_with_mask(texts, is_match, pa.array(replacements, texts.type))


def rewrite_texts(texts: pa.Array, rules: Mapping[str, str]) -> pa.Array:
    """Apply each of ``rules`` in turn, which maps a pattern of a full text to its replacement."""
    if match_texts(texts, "|".join(rules)).any():
        for pattern, replacement in rules.items():
            texts = pc.replace_substring_regex(texts, f"(?i)^(?:{pattern})$", replacement)
    return texts


def extract_groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return each named group of ``pattern`` in each text; "" where there is no full match."""
    matches = pc.extract_regex(texts, f"(?i)^(?:{pattern})$")
    groups = zip(matches.type, matches.flatten(), strict=True)
    return {field.name: group.fill_null("") for field, group in groups}


def parse_floats(texts: pa.Array) -> Array:
    """Convert ``texts`` to floats, with "" as 0 and either "." or "," as the decimal mark."""
    texts = pc.replace_substring(pc.utf8_lpad(texts, 1, "0"), ",", ".")
    return texts.cast(pa.float64()).to_numpy()


def factorize_texts(texts: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Integers]:
    """Return the distinct ``texts``, and the index of each text among them."""
    encoded = texts.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy()

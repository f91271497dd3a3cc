"""The records of the bases in a model file."""

from typing import Any

from bttkm.features.calendar import CYCLES, CycleKey
from bttkm.features.categorical import LevelBasis, TableBasis
from bttkm.features.function_sets import (
    Cosines,
    Custom,
    Fourier,
    Harmonics,
    Hats,
    Polynomials,
    Powers,
)
from bttkm.features.numeric import Functions, NumericBasis
from bttkm.features.warp import GRID, Warp
from bttkm.serialization import (
    BOOLEAN,
    BOUNDED_COUNT,
    FINITE,
    INDICES,
    LOWER_LIMIT,
    MATRIX,
    NONNEGATIVE,
    POSITIVE,
    SORTED_VECTOR,
    UPPER_LIMIT,
    VECTOR,
    ArrayStore,
    Choice,
    Constraint,
    CustomBasisFunction,
    Nullable,
    Pair,
    Record,
    Shared,
    TaggedUnion,
)


class CycleCodec:
    """The name of a calendar cycle, or the period of a number."""

    def encode_value(self, value: CycleKey, store: ArrayStore) -> CycleKey:
        return value if isinstance(value, str) else float(value)

    def decode_value(self, data: Any, store: ArrayStore) -> CycleKey:
        codec = Choice(CYCLES) if isinstance(data, str) else POSITIVE
        return codec.decode_value(data, store)


WARP = Record(
    Warp,
    Constraint(f"len(table) == {GRID + 1}", lambda warp: len(warp.table) == GRID + 1),
    Constraint("ends[0] < ends[1]", lambda warp: warp.ends[0] < warp.ends[1]),
    centre=FINITE,
    scale=POSITIVE,
    ends=Pair(FINITE, FINITE),
    table=VECTOR,
)
FUNCTION_SET = TaggedUnion(
    cosines=Record(Cosines, warp=WARP, size=BOUNDED_COUNT),
    fourier=Record(Fourier, low=FINITE, high=FINITE, order=BOUNDED_COUNT),
    harmonics=Record(Harmonics, order=BOUNDED_COUNT),
    polynomials=Record(
        Polynomials, low=FINITE, high=FINITE, degree=BOUNDED_COUNT, asinh_scale=NONNEGATIVE
    ),
    hats=Record(Hats, knots=SORTED_VECTOR),
    powers=Record(Powers, centre=FINITE, scale=POSITIVE, size=BOUNDED_COUNT),
    custom=Record(
        Custom, centre=FINITE, scale=POSITIVE, function=CustomBasisFunction(), size=BOUNDED_COUNT
    ),
)
FUNCTIONS = Record(
    Functions,
    Constraint("limits[0] <= limits[1]", lambda value: value.limits[0] <= value.limits[1]),
    function_set=FUNCTION_SET,
    cycle=Nullable(CycleCodec()),
    limits=Pair(LOWER_LIMIT, UPPER_LIMIT),
)
BASIS = TaggedUnion(
    numeric=Record(NumericBasis, functions=Shared(FUNCTIONS), transform=MATRIX),
    levels=Record(
        LevelBasis,
        Constraint("entry[-1] == max(entry)", lambda basis: basis.entry[-1] == basis.entry.max()),
        entry=INDICES,
        additive=BOOLEAN,
        values=Nullable(SORTED_VECTOR),
    ),
    table=Record(
        TableBasis,
        Constraint("max(entry) < len(table)", lambda basis: basis.entry.max() < len(basis.table)),
        entry=INDICES,
        table=MATRIX,
    ),
)
# For a record with the fields ``basis`` and ``feature_means``.
HAS_FEATURE_PER_LEVEL = Constraint(
    "feature_means has one entry per level of basis",
    lambda term: (
        not isinstance(term.basis, LevelBasis)
        or term.basis.entry[-1] + 1 == len(term.feature_means)
    ),
)

"""Figures quoted from Tables 3-2 and 3-3 of van Haasteren (2026). None of them is our result.

Each score is a mean and a standard deviation over ten splits. The thesis's energy task is
``energy_thesis``.
"""

type QuotedFigures = dict[str, dict[str, tuple[float, float | None]]]  # model -> dataset -> figure

# The thesis's scripts divide BTTKM's squared test error by the number of training rows, which is
# nine times the number of test rows. So its printed regression RMSEs are √9 times too small.
BTTKM_RMSE_FACTOR = 3.0

CROSSOVER_SIZE = 2500  # parameters, above which the thesis expects BTTKM to train faster

REGRESSIONS = ("yacht", "energy_thesis", "concrete", "airfoil")
_DATASETS = (*REGRESSIONS, "spambase", "adult")


def _map_rows(*figures: tuple[float, float | None]) -> dict[str, tuple[float, float | None]]:
    """Return a column of the table by dataset, from its top row down to its last figure."""
    return dict(zip(_DATASETS, figures, strict=False))


ERRORS: QuotedFigures = {
    "gp": _map_rows((0.402, 0.131), (1.296, 0.290), (5.565, 0.520), (2.293, 0.199), (0.095, 0.016)),
    "btn": _map_rows(
        (0.379, 0.132),
        (0.456, 0.069),
        (5.452, 1.242),
        (1.723, 0.151),
        (0.075, 0.015),
        (0.144, 0.005),
    ),
    "tkrr": _map_rows(
        (0.894, 0.478),
        (0.641, 0.135),
        (4.959, 0.620),
        (1.806, 0.144),
        (0.066, 0.012),
        (0.1658, 0.007),
    ),
    "spbtn": _map_rows((0.506, 0.091), (0.549, 0.200), (5.500, 0.230)),
    "bttkm": _map_rows(
        (0.121, 0.039),
        (0.243, 0.062),
        (1.944, 0.401),
        (0.555, 0.055),
        (0.141, 0.215),
        (0.153, None),
    ),
}
NLLS: QuotedFigures = {
    "gp": _map_rows((0.105, 0.336), (1.680, 0.223), (3.078, 0.080), (2.281, 0.084), (0.720, 0.146)),
    "btn": _map_rows(
        (0.598, 0.782),
        (1.530, 0.271),
        (3.387, 0.171),
        (2.865, 0.152),
        (0.499, 0.047),
        (0.674, 0.003),
    ),
    "bttkm": _map_rows(
        (0.066, 0.855), (0.788, 0.045), (2.59, 0.060), (1.45, 0.007), (0.868, 0.524), (0.862, None)
    ),
}
COSTS: QuotedFigures = {  # parameters, and seconds
    "btn": _map_rows(
        (540, 1.45), (1665, 7.61), (800, 4.39), (820, 4.46), (2970, 328), (3840, 3670)
    ),
    "bttkm": _map_rows(
        (354, 51), (2912, 232), (1838, 190), (998, 1662), (15030, 1464), (33840, 471029)
    ),
}

"""Memory estimate of a network fit."""

from bttkm.inference.rows.blocks import estimate_accumulator_bytes


def estimate_network_bytes(
    row_count: int, feature_counts: list[int], entry_count: int, rank: int, full: bool
) -> float:
    """Estimate the peak memory of one fit: covariances, the largest solve and the accumulators.

    ``feature_counts`` holds M of each core, and ``entry_count`` is n, the rank entries of a core.
    ``full`` selects one covariance per core instead of one per slice.
    """
    exponent = 2 if full else 1
    covariance_bytes = [8.0 * entry_count**2 * count**exponent for count in feature_counts]
    product_bytes = 24.0 * max(feature_counts) ** 3
    core_bytes = 3 * sum(covariance_bytes) + 4 * max(covariance_bytes) + product_bytes
    return core_bytes + estimate_accumulator_bytes(row_count, len(feature_counts), rank)

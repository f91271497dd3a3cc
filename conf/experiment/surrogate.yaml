# @package _global_
# model=auto as the surrogate of a simulator. Zero repeats skip a study.
experiment: surrogate

# The error against the number of runs, beside a GP and a sparse polynomial chaos.
functions: [borehole, piston, wing_weight, circuit, ishigami, sobol_g, friedman, branin, hartmann]
runs: [50, 100, 200]
repeats: 1                # design i is a Latin hypercube from seed + i

# Sobol indices and their intervals, against the true values.
index_functions: [ishigami, borehole]
index_runs: 200
index_noise: [0.0, 0.1]   # as a fraction of the output's standard deviation
index_repeats: 5

# One batch from goal="explore", against as many random runs.
explore_functions: ${functions}
explore_start: 60
explore_runs: 40
explore_repeats: 10

# goal="min", against the GP with expected improvement.
search_functions: ${functions}
search_start: 20
search_batches: [5, 5, 5, 5]
search_repeats: 1

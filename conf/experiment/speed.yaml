# @package _global_
# Times and memory. Run it on an idle machine.
experiment: speed
parts: [textbook, scaling, tasks, gp]
budget: 2.0              # seconds for which a call is repeated; the shortest time counts

# textbook: one sweep beside the thesis's equations in plain NumPy, on one thread.
datasets: [yacht, energy, concrete, airfoil, spambase, adult]

# scaling: one sweep on one thread, as each size moves away from these four.
n_train: 10000
n_inputs: 10
R_max: 4
M_max: 8
rows: [1000, 10000, 100000, 1000000]
dims: [10, 100, 1000, 10000]
dims_rows: 1000          # in place of n_train, while the inputs grow
ranks: [2, 4, 8, 12]
features: [4, 8, 16, 32]

# tasks: whole calls on tables of 10 inputs, on n_jobs cores.
task_rows: [1000, 100000]
largest_rows: 1000000    # one more fit of BTTKMRegressor; null leaves it out

# gp: AutoBTTKMRegressor beside scikit-learn's GP, which is timed at smaller sizes.
gp_rows: [750, 1500, 3000]
auto_rows: 10000

# auto, which is run only if asked for: many levels, and then largest_rows beside CatBoost.
levels: [10, 1500, 10000]
level_rows: 12000

# @package _global_
# Section 3-1 and Figure 3-1: does ARD find the ranks and features of a random tensor train?
experiment: rank_recovery
trials: 20                # trial i draws its cores, inputs and noise from seed + i
n_train: [100, 300]       # one number or several

true_ranks: [3, 3]        # R_2 … R_D
true_features: [4, 4, 3]  # input d uses the first M_d of the model's features
core_variance: 10
noise_variance: 1.0e-3

# BTTKMRegressor's parameters, with restarts as n_init. The fit is told nothing of the above.
R_max: 5
M_max: 5
c0: 1.0e-12
d0: 1.0e-12               # a rate caps its precision; 1e-6 is too low a cap for data this clean
g0: 1.0e-12
h0: 1.0e-12
max_iter: 300
tol: 1.0e-5
restarts: 3               # random starts; the highest bound wins
min_evidence: 10          # nats that a feature must earn to stay; 0 leaves it to ARD alone

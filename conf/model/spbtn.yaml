# @package _global_
# SP-BTN (Konstantinidis, Xu, Zhao and Mandic, 2022), rebuilt from its description.
model:
  _target_:
    regression: bttkm.experiments.baselines.spbtn.SPBTNRegressor
  # M, R and the τ that is held during the warm-up. Held-out training rows choose among them.
  candidates: [[12, 10, 1.0e+5], [16, 6, 1.0e+5]]
  tempering: 30  # how many times the likelihood counts, between the warm-up and the last steps
  mean_rank: 16  # of the CP tensor that is the posterior mean of the stacked factors
  steps: 1000    # of Adam, for each candidate; the chosen one takes five thirds as many again

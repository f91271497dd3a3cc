# @package _global_
# exposure_column on simulated claims, beside a Poisson GLM with the offset.
experiment: exposure
roles: [tuning, validation]  # the defaults were chosen on the tuning seeds alone
datasets: null               # some of the portfolios, by name; null is all
repeats: 3                   # draws of each portfolio
rows: 5000                   # training policies; four times as many are scored

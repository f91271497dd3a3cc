# @package _global_
# Tables 3-1, 3-2 and 3-3 and Figure 3-3. Each pair runs as `experiment=uci dataset= model=` would.
defaults:
  - /splits
  - _self_

experiment: thesis
datasets: [yacht, energy_thesis, energy, concrete, airfoil, spambase, adult]
models: [gp, btn, btn_exact, tkrr, spbtn, bttkm]
only:  # a model listed here runs on these datasets alone; null removes the restriction
  gp: [yacht, energy_thesis, energy, concrete, airfoil, spambase]
  btn_exact: [yacht, energy_thesis, energy, concrete, airfoil]  # on the others it is btn
  spbtn: [yacht, energy_thesis, concrete, airfoil]

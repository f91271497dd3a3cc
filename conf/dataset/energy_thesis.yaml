# The thesis's task: the eight building inputs and the heating load predict the cooling load.
defaults:
  - energy
  - _self_

benchmark: energy_thesis

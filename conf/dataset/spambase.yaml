benchmark: spambase
thesis:  # Table 3-1
  M_max: 30
  bttkm: {R_max: 5, a0: 0.1, c0: 1.0e-5}
  btn: {R_max: 25, a0: 1.0e-2, c0: 1.0e-5}

benchmark: adult
thesis:  # Table 3-1
  M_max: 40
  bttkm: {R_max: 3, a0: 1.0e-2, c0: 1.0e-6}
  btn: {R_max: 10, a0: 1.0e-2, c0: 1.0e-6}

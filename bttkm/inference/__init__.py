"""Variational inference and Gibbs sampling for tensor networks: arrays in, arrays out.

Docstrings use these sizes: N rows, D cores, M features of a core, U distinct values of an input,
K pair functions of a basis, ranks R and R', and n rank entries of a core (R R' in a tensor train,
R in a CP network). Numbers such as 2-23 are equations of van Haasteren's thesis.
"""

"""Hydra configuration of ``bttkm-run``."""

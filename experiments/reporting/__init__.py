"""Tables and figures, made from a run's files with no fit."""

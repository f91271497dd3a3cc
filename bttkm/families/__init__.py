"""Response types: one family for each link function and deviance."""

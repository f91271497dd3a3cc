"""The additive member: a generalised additive model with random effects."""

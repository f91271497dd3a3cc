"""Fitted models: from encoded rows to predictions and their distributions."""

"""A column of a table becomes a basis."""

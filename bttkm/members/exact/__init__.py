"""The interpolating tensor train, for small tables with negligible noise."""

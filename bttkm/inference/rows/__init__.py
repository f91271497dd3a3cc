"""The passes over the training rows: accumulators, tiles, packed triangles and blocks."""

"""The figures of a fitted model, and the style that all figures share."""

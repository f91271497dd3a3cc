"""The ensemble of `auto`: validation splits, selection, stacking and calibration."""

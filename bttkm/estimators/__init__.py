"""The scikit-learn estimators, their predictive distribution and their file."""

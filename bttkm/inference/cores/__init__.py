"""The posterior of one core: a full covariance, one covariance per slice, or pooled levels."""

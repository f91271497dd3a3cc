"""From a config to finished jobs: settings, models, splits, the cache and sweeps."""

"""The member in which inputs under a monotonic constraint interact with other inputs."""

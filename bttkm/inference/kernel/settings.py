"""The kernel member's numbers that were chosen by their scores on the tuning tables."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class KernelSettings:
    """The tuned numbers.

    Attributes
    ----------
    step_count, learning_rate, batch_size
        Adam's steps on the log hyperparameters, and the rows in each marginal likelihood.
    log_weight_prior_std
        The standard deviation of the prior that pools the log ARD weights.
    initial_ramp_weight
        The prior weight of a number's ramps, relative to that of a category.
    min_initial_relevance
        The prior weight of an input with no additive effect, relative to the average input.
    """

    step_count: int = 25
    learning_rate: float = 0.4
    batch_size: int = 320
    log_weight_prior_std: float = 1.5
    initial_ramp_weight: float = 0.2
    min_initial_relevance: float = 0.2

    def to_refinement(self) -> KernelSettings:
        """Return the settings that continue a fit: half as many steps, with half the noise."""
        return replace(
            self,
            step_count=(self.step_count + 1) // 2,
            learning_rate=self.learning_rate / 2,
            batch_size=2 * self.batch_size,
        )


DEFAULT_SETTINGS = KernelSettings()

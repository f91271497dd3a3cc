"""The member types of an ensemble, in the order in which their candidates are evaluated."""

from collections.abc import Callable, Iterator

from bttkm.members.additive.learner import propose_additive
from bttkm.members.base import Learner, SelectionState
from bttkm.members.exact.proposals import propose_exact
from bttkm.members.kernel.learner import propose_kernel
from bttkm.members.monotone.learner import propose_monotone_interactions
from bttkm.members.network.proposals import propose_tensor_trains

# Yields candidates one at a time. The state has each one's result when the generator resumes.
type Proposer = Callable[[SelectionState], Iterator[Learner]]

MEMBER_TYPES: dict[str, list[Proposer]] = {}


def register_member_type(name: str, *proposers: Proposer) -> None:
    """Make the candidates of ``proposers`` available under ``name`` in ``member_types``."""
    MEMBER_TYPES[name] = list(proposers)


register_member_type("additive", propose_additive, propose_monotone_interactions)
register_member_type("kernel", propose_kernel)
register_member_type("tensor_train", propose_exact, propose_tensor_trains)

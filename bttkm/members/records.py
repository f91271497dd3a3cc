"""The record of any member in a model file. A new member type calls ``MEMBER.register_record``."""

from bttkm.members.additive.records import ADDITIVE_MODEL
from bttkm.members.exact.records import EXACT_TENSOR_TRAIN
from bttkm.members.kernel.records import KERNEL_MEMBER, PROJECTED_KERNEL_MEMBER
from bttkm.members.monotone.records import MONOTONE_INTERACTION_MODEL
from bttkm.members.network.records import FITTED_NETWORK
from bttkm.members.network.sampled_records import SAMPLED_NETWORK
from bttkm.serialization import TaggedUnion

MEMBER = TaggedUnion(
    additive=ADDITIVE_MODEL,
    network=FITTED_NETWORK,
    sampled=SAMPLED_NETWORK,
    exact=EXACT_TENSOR_TRAIN,
    kernel=KERNEL_MEMBER,
    projected_kernel=PROJECTED_KERNEL_MEMBER,
    monotone=MONOTONE_INTERACTION_MODEL,
)

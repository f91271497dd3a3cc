"""The explainer of each member type. An unregistered type gets the model-agnostic `Explainer`."""

from functools import singledispatch

from bttkm.explain.explainers.additive import (
    AdditiveExplainer,
    TrendExplainer,
    TrendMember,
)
from bttkm.explain.explainers.base import Explainer
from bttkm.explain.explainers.kernel import KernelExplainer
from bttkm.explain.explainers.network import InterpolantExplainer, NetworkExplainer
from bttkm.explain.explainers.sampled import SampledExplainer
from bttkm.explain.queries import Budget
from bttkm.members.additive.model import AdditiveModel
from bttkm.members.base import Member
from bttkm.members.exact.model import ExactTensorTrain
from bttkm.members.kernel.model import KernelMember
from bttkm.members.network.model import FittedNetwork
from bttkm.members.network.sampled import SampledNetwork


@singledispatch
def make_explainer(member: Member, budget: Budget) -> Explainer:
    """Return the explainer that is registered for the type of ``member``."""
    return Explainer(member, budget)


make_explainer.register(AdditiveModel, AdditiveExplainer)
make_explainer.register(TrendMember, TrendExplainer)
make_explainer.register(FittedNetwork, NetworkExplainer.from_network)
make_explainer.register(ExactTensorTrain, InterpolantExplainer.from_network)
make_explainer.register(SampledNetwork, SampledExplainer)
make_explainer.register(KernelMember, KernelExplainer)

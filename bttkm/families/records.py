"""The records of the links and supports in a model file. A new family registers its own here."""

from bttkm.families.links import IdentityLink, LogLink
from bttkm.families.support import SUPPORTS
from bttkm.serialization import FINITE, LOWER_LIMIT, POSITIVE, UPPER_LIMIT, Record, TaggedUnion

LINK = TaggedUnion(
    identity=Record(IdentityLink, centre=FINITE, scale=POSITIVE),
    log=Record(LogLink, scale=POSITIVE, linear_threshold=FINITE),
)
SUPPORT = TaggedUnion(
    **{
        name: Record(support_class, low=LOWER_LIMIT, high=UPPER_LIMIT)
        for name, support_class in SUPPORTS.items()
    }
)

"""The member types of an ensemble. `bttkm.members.base` has their contract."""

"""One explainer for each member type. The base class explains any member, by sampling."""

"""Running a model in another Python environment, for libraries with no build for this one.

Only `adapter` runs in this process. The other modules run in the peer environment, so they import
nothing of bttkm and use no syntax newer than Python 3.14.
"""

# Any table that UCI serves through ucimlrepo, read as dataset=file reads one.
defaults:
  - file
  - _self_

id: null  # its number at UCI; with no `target`, the first column that UCI calls one is predicted

# A table from a file.
path: null
target: null  # the column to predict
task: null    # regression or classification; null infers it from the target

# The reader's options, for what a file leaves open. They are the flags of `bttkm fit`.
encoding: null
sheet: null
decimal: null
date_order: null
letter_case: null
missing: []
kinds: {}     # +dataset.kinds.NAME= number, category, date or ignore

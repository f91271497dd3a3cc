# @package _global_
# An ensemble that chooses its settings from the training rows, the same on every dataset.
model:
  _target_:
    regression: bttkm.AutoBTTKMRegressor
    classification: bttkm.AutoBTTKMClassifier
  one_hot: false
  n_members: null

# @package _global_
# T-KRR (Wesel and Batselier, 2021): CP weights by ALS, its ridge chosen inside the training rows.
model:
  _target_:
    regression: bttkm.estimators.tkrr.TKRRRegressor
    classification: bttkm.estimators.tkrr.TKRRClassifier

M_max: ${dataset.thesis.M_max}
R_max: 10

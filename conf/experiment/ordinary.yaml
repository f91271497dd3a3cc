# @package _global_
# model=auto beside its peers on the tabular benchmark, one split each.
experiment: ordinary
# null is auto, catboost, lightgbm, linear and catboost_quantiles; or auto alone, if an index.csv
# records the peers' scores.
models: null
datasets: null  # some of the tables, by name; null is all
roles: null     # tuning, validation or other (a file with no role); null is all
tables: []      # CSV files, by directory, path or pattern, each with its target last
max_rows: 5000  # of the training rows, and of the test rows
exceptions:     # table: model: settings
  soybean:      # its 35 categories and 19 classes take default CatBoost over 15 minutes
    catboost: {one_hot_max_size: 255}

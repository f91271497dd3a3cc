version: 0.2.0
experiment: monotone
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
roles:
- tuning
- validation
datasets: null
repeats: 1
rows: 2000
real:
  ames:
    source: modeldata/ames
    target: Sale_Price
    signs:
      Lot_Area: 1
      Gr_Liv_Area: 1
      Total_Bsmt_SF: 1
      Garage_Area: 1
      Year_Built: 1
  diamonds:
    source: ggplot2/diamonds
    target: price
    signs:
      carat: 1
  concrete:
    source: modeldata/concrete
    target: compressive_strength
    signs:
      cement: 1
      age: 1
      water: -1

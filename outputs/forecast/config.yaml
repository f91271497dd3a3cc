version: 0.2.0
experiment: forecast
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
roles:
- tuning
- validation
datasets: null
repeats: 2
models:
- auto
- auto_numeric_time
- auto_shuffled
- seasonal_naive
- catboost
real:
  tuning:
    air_passengers:
      source: datasets/AirPassengers
      start: '1949'
      frequency: MS
    driver_deaths:
      source: datasets/UKDriverDeaths
      start: '1969'
      frequency: MS
    nottingham:
      source: datasets/nottem
      start: '1920'
      frequency: MS
    uk_gas:
      source: datasets/UKgas
      start: '1960'
      frequency: QS
    nile:
      source: datasets/Nile
      start: '1871'
      frequency: YS
    drug_sales:
      source: fpp2/a10
      start: 1991-07
      frequency: MS
    equipment:
      source: fpp2/elecequip
      start: '1996'
      frequency: MS
    beer:
      source: fpp2/ausbeer
      start: '1956'
      frequency: QS
    unemployment:
      source: ggplot2/economics
      start: 1967-07
      frequency: MS
      target: unemploy
    blog_views:
      source: fpp2/hyndsight
      start: '2014-04-30'
      frequency: D
    births:
      source: mosaicData/Births
      start: '1969'
      frequency: D
      target: births
    electricity:
      source: fpp2/elecdaily
      start: '2014'
      frequency: D
      target: Demand
      inputs:
      - Temperature
  validation:
    wine:
      source: forecast/wineind
      start: '1980'
      frequency: MS
    cafes:
      source: fpp2/auscafe
      start: 1982-04
      frequency: MS
    us_generation:
      source: fpp2/usmelec
      start: '1973'
      frequency: MS
    debit_cards:
      source: fpp2/debitcards
      start: '2000'
      frequency: MS
    corticosteroids:
      source: fpp2/h02
      start: 1991-07
      frequency: MS
    cement:
      source: fpp2/qcement
      start: '1956'
      frequency: QS
    earnings:
      source: datasets/JohnsonJohnson
      start: '1960'
      frequency: QS
    lake_huron:
      source: datasets/LakeHuron
      start: '1875'
      frequency: YS
    gasoline:
      source: fpp2/gasoline
      start: '1991-02-02'
      frequency: W
    train_riders:
      source: modeldata/Chicago
      start: '2001-01-22'
      frequency: D
      target: ridership

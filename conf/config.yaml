defaults:
  - _self_
  - experiment: uci
  - override hydra/job_logging: none

seed: 0
n_jobs: -1    # processes for splits and trials; -1 is one per core
cache: null   # a directory of finished jobs, from which an interrupted run resumes
dask: null    # the address of a Dask scheduler that runs the jobs instead

hydra:
  job:
    name: bttkm-run
  run:
    dir: outputs/${experiment}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
  hydra_logging:  # Hydra's own progress lines, without every library's
    root: {level: WARNING}
    loggers: {hydra: {level: INFO}, hydra_plugins: {level: INFO}}
  callbacks:
    sweep:
      _target_: bttkm.experiments.runner.sweep.SweepStart
      directory: null
  help:
    template: |
      bttkm-run: the benchmarks and experiments of the bttkm package.

        bttkm-run experiment=uci dataset=yacht model=btn splits=3
        bttkm-run experiment=uci dataset=file dataset.path=mine.csv dataset.target=price
        bttkm-run -m experiment=uci dataset=concrete a0=0.01,0.1 R_max=3,5
        bttkm-run --config-dir mine dataset=my_table model=my_variant
        bttkm-run --config-path outputs/uci/some_run --config-name config splits=3
        bttkm-run redraw=outputs/uci/some_run
        bttkm-run --version

      == Choices (group=option) ==

      $APP_CONFIG_GROUPS
      == Keys of the chosen experiment (key=value; add --resolve to fill in references) ==

      $CONFIG
      ${hydra.help.footer}

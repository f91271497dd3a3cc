# Each target creates .venv and installs what it needs, once. ARGS adds overrides to a run.
PYTHON ?= python3
# CatBoost and NGBoost have no build for Python 3.15, so they get an environment on this Python.
PEER_PYTHON ?= python3.14
BIN := .venv/bin
RUN := $(BIN)/bttkm-run
# A committed run resumes from the cache, and leaves out Hydra's record of this machine's paths.
COMMITTED := cache=outputs/.cache hydra.output_subdir=null

.PHONY: run test lint peers reproduce compare ordinary surrogate posterior completion forecast \
	exposure monotone

run: .venv/.installed
	$(RUN) experiment=uci dataset=concrete $(ARGS)

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/pytest -n 2 $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

peers: .venv/peers/.installed

reproduce: .venv/.installed
	$(RUN) experiment=rank_recovery hydra.run.dir=outputs/thesis/rank_recovery $(COMMITTED) $(ARGS)
	$(RUN) experiment=overflow hydra.run.dir=outputs/thesis/overflow $(COMMITTED) $(ARGS)
	$(RUN) experiment=bayesian_als hydra.run.dir=outputs/thesis/bayesian_als $(COMMITTED) $(ARGS)
	$(RUN) experiment=thesis hydra.run.dir=outputs/thesis $(COMMITTED) $(ARGS)

compare ordinary forecast: .venv/.installed-compare peers
	$(RUN) experiment=$@ hydra.run.dir=outputs/$@ $(COMMITTED) $(ARGS)

surrogate posterior exposure: .venv/.installed
	$(RUN) experiment=$@ hydra.run.dir=outputs/$@ $(COMMITTED) $(ARGS)

completion monotone: .venv/.installed-compare
	$(RUN) experiment=$@ hydra.run.dir=outputs/$@ $(COMMITTED) $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch .venv/.installed $@

# pyenv would otherwise apply .python-version to PEER_PYTHON too.
.venv/peers/.installed: pyproject.toml | $(BIN)/pip
	PYENV_VERSION=3.14 $(PEER_PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --disable-pip-version-check --group peers
	@touch $@

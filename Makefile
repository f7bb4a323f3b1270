PYTHON ?= python3
BIN := .venv/bin
ERRORS_ONLY := --quiet --quiet

.PHONY: demo test lint bench figures

demo: .venv/runtime-installed
	$(BIN)/mstrack track videos/demo.mp4 --box 48,166,64,38 --out out/demo.csv --out out/demo.mp4
	@echo "Watch out/demo.mp4"

test: .venv/installed
	$(BIN)/pytest $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

figures: .venv/installed
	$(BIN)/pip install --quiet --group figures
	$(BIN)/python -m docs.figures

# make bench B=tracking ARGS="--trackers robust nano"
B ?= tracking
bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.$(B) $(ARGS)

.venv/runtime-installed: pyproject.toml
	@echo "Installing mstrack into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install $(ERRORS_ONLY) --editable .
	@touch $@

.venv/installed: .venv/runtime-installed
	@echo "Installing the test tools into .venv"
	@$(BIN)/pip install $(ERRORS_ONLY) --editable ".[dask,sklearn]" --group dev
	@touch $@

# CSRT, KCF and MOSSE are in OpenCV's contrib wheel, which cannot share an environment with opencv-python.
.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-bench
	.venv-bench/bin/pip install --quiet --editable ".[dask,sklearn]" --group bench
	.venv-bench/bin/pip uninstall --quiet --yes opencv-python
	.venv-bench/bin/pip install --quiet opencv-contrib-python
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

# A second run goes to results/demo-2, and so on.
demo: .venv/.base
	@out=results/demo; n=1; while [ -e $$out ]; do n=$$((n + 1)); out=results/demo-$$n; done; \
	$(BIN)/motionsim demo --out $$out

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.benchmark: .venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo docs test test-slow test-benchmarks test-lowest lint

demo: $(VENV)/.installed
	$(BIN)/dcc demo

docs: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[docs]"
	$(BIN)/zensical build --strict

test: $(VENV)/.installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

test-slow: $(VENV)/.installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

# Every part of the benchmarks, on small generated data. It says nothing of speed or accuracy.
test-benchmarks: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[benchmark]"
	$(BIN)/python -m benchmarks --tiny

# Every dependency at its lower bound.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n 's/\[[a-z0-9]*\]>=/>=/; s/>=/==/gp' pyproject.toml | grep -o '[A-Za-z][A-Za-z0-9-]*==[0-9.]*' >.venv-lowest/bounds.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/bounds.txt --editable ".[test]"
	.venv-lowest/bin/pytest --numprocesses 2 --dist worksteal -m "not slow"

lint: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

# Needs only Python 3.15+ and make. Each target builds the environment that it runs in.

PYTHON ?= python3
RUN := .venv/bin
DEV := .venv-dev/bin
LIVE := .venv-live/bin

# Without cached bytecode, every agent's process would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-live bench bench-peers

run: $(RUN)/installed
	$(RUN)/ctxviz ui $(ARGS)

test: $(DEV)/installed
	$(DEV)/ruff check
	$(DEV)/ruff format --check
	$(DEV)/mypy
	$(DEV)/lint-imports
	command -v chromium || command -v chromium-browser || $(DEV)/playwright install chromium
	$(DEV)/pytest -n 2 --dist loadfile $(ARGS)

test-live: $(DEV)/installed $(LIVE)/installed
	TRANSFORMERS=$(abspath $(LIVE))/transformers $(DEV)/pytest -m live -s tests/live $(ARGS)

bench: $(DEV)/installed
	$(DEV)/python -m benchmarks $(ARGS)

bench-peers: $(DEV)/installed
	$(DEV)/python -m benchmarks --peers $(ARGS)

# uv installs these libraries several times faster than pip.
$(RUN)/installed: pyproject.toml | $(RUN)/python
	$(RUN)/python -m pip install --quiet uv
	$(RUN)/uv pip install --python $(RUN)/python --compile-bytecode --editable .
	touch $@

$(DEV)/installed: pyproject.toml | $(DEV)/python
	$(DEV)/python -m pip install --quiet uv
	$(DEV)/uv pip install --quiet --python $(DEV)/python --editable ".[dev]"
	touch $@

# The model server stays apart, so that its libraries constrain none of ours.
$(LIVE)/installed: | $(LIVE)/python
	$(LIVE)/python -m pip install --quiet torch "transformers[serving]"
	touch $@

$(RUN)/python $(DEV)/python $(LIVE)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("ctxviz needs Python 3.15 or newer. Name one, as in: make run PYTHON=python3.15")'
	$(PYTHON) -m venv $(@:/bin/python=)

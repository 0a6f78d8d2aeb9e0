PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint derivations bench clean

demo: $(READY)
	$(BIN)/symcrlb derive bernoulli
	mkdir -p out
	$(BIN)/symcrlb verify example-1 -o out/example-1.tex
	$(BIN)/symcrlb report bernoulli -o out/bernoulli.tex

test: $(READY)
	$(BIN)/pytest -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

derivations: $(READY)
	$(BIN)/python derivations/build.py

bench: $(READY)
	$(BIN)/python benchmarks/run.py $(TOPICS)

clean:
	rm -rf .venv out build dist *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

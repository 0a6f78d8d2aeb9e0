PYTHON ?= python3
TESTS ?= -n auto
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-lowest test-newest lint derivations bench mutants clean

demo: $(READY)
	$(BIN)/symcrlb derive bernoulli
	mkdir -p out
	$(BIN)/symcrlb verify example-1 -o out/example-1.tex
	$(BIN)/symcrlb report bernoulli -o out/bernoulli.tex

test: $(READY)
	$(BIN)/pytest $(TESTS)

test-lowest test-newest: test-%: .venv-%/ready
	.venv-$*/bin/python -m pytest $(TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

derivations: $(READY)
	$(BIN)/python derivations/build.py

bench: $(READY)
	$(BIN)/python benchmarks/run.py $(TOPICS)

mutants: $(READY)
	$(BIN)/python -m mutants.run $(MUTANTS)

clean:
	rm -rf .venv .venv-* out build dist *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# These two take their Python from conda-forge, and so need micromamba.
CREATE = rm -rf $(@D) && micromamba create --quiet --yes --prefix ./$(@D) --channel conda-forge pip

.venv-lowest/ready: pyproject.toml .ci/lowest.py
	$(CREATE) python=$$($(PYTHON) .ci/lowest.py python)
	$(PYTHON) .ci/lowest.py > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/lowest.txt --editable ".[dev]"
	touch $@

.venv-newest/ready: pyproject.toml
	$(CREATE) python
	$(@D)/bin/python -m pip install --quiet --editable ".[dev]"
	touch $@

# The version matrix. Each line of versions/LANGUAGE.txt names the conda-forge packages of one
# interpreter. The tests also run as nobody, who must be able to read RUNTIME_ENVS.

RUNTIME_ENVS ?= $(abspath $(BUILD))/runtimes
INTERPRETERS = $$(tests/runtimes/install-versions $(RUNTIME_ENVS) $(1))

.PHONY: test-runtimes python-layouts lint-runtimes

test-runtimes: test-programs
	SYMTOP_PYTHONS=$(call INTERPRETERS,python) && SYMTOP_PHPS=$(call INTERPRETERS,php) && \
	SYMTOP_NODES=$(call INTERPRETERS,node) && export SYMTOP_NODES && \
	SYMTOP_RUBIES=$(call INTERPRETERS,ruby) && export SYMTOP_PYTHONS SYMTOP_PHPS SYMTOP_RUBIES && \
	SYMTOP_JAVAS=$(call INTERPRETERS,java) && export SYMTOP_JAVAS && \
	$(PYTEST) $(or $(TESTS),tests/runtimes)

python-layouts:
	pythons=$(call INTERPRETERS,python) && \
	layouts=$$($(PYTHON) src/runtimes/python/generate_layouts.py $$(echo $$pythons | tr : ' ')) && \
	echo "$$layouts" >src/runtimes/python/layouts.inc

lint: lint-runtimes
lint-runtimes:
	shellcheck tests/runtimes/install-versions
	$(PYTHON) -m black --quiet --check --diff -l 100 src/runtimes
	$(PYTHON) -m flake8 src/runtimes
	$(PYTHON) -m mypy --strict --cache-dir=$(BUILD)/mypy src/runtimes/python/*.py

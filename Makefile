# Each target sets up all that it needs in .venv. Only Python 3.11 or later, make and a C++17 compiler are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# One module for this CPU builds three times faster. `make test VARIANTS=all` builds what a wheel holds.
VARIANTS ?= native
CPP := $(shell find cpp -name '*.[ch]pp')
INSTALL := $(BIN)/python -m pip install --quiet
BUILD := PATH="$(abspath $(BIN)):$$PATH" $(INSTALL) --no-build-isolation

.PHONY: demo test lint docs figures format sanitize check-install bench clean

demo: $(VENV)/built-$(VARIANTS)
	$(BIN)/python examples/pbc.py

test: $(VENV)/built-$(VARIANTS) $(VENV)/group-test $(if $(shell command -v R),$(VENV)/group-r)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/group-build $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/python tools/tidy.py
	cd r && Rscript -e 'lints <- lintr::lint_package(); print(lints); quit(status = length(lints) > 0)'

docs: $(VENV)/built-$(VARIANTS) $(VENV)/group-test
	$(BIN)/python tools/reference.py > docs/reference.md

figures: $(VENV)/built-$(VARIANTS) $(VENV)/group-test
	$(BIN)/python tools/tutorial_figures.py

format: $(VENV)/group-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP)

# The tests under AddressSanitizer and UBSan, with GCC on Linux.
sanitize: $(VENV)/group-build $(VENV)/group-test
	rm -f $(VENV)/built-*
	$(BUILD) -e . -Cbuild-dir=build/sanitize -Ccmake.define.LOEVE_THIS_CPU_ONLY=ON -Ccmake.define.LOEVE_SANITIZE=ON
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 $(BIN)/python -m pytest --capture=sys --ignore tests/r --ignore tests/front_ends/test_dask.py

check-install: $(VENV)/group-build
	$(BIN)/python tools/check_install.py

bench: $(VENV)/built-all $(VENV)/group-bench
	$(BIN)/python -m bench $(ONLY)

clean:
	rm -rf $(VENV) build

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"

.PRECIOUS: $(VENV)/group-%
$(VENV)/group-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --group $*
	touch $@

# An editable install records where each Python module is, so a moved one needs it done again.
$(VENV)/built-%: $(VENV)/group-build CMakeLists.txt $(CPP) $(shell find python -name '*.py') r/NAMESPACE $(wildcard r/R/*)
	@echo "Compiling the core. The first time, this takes a few minutes."
	rm -f $(VENV)/built-*
	$(BUILD) -e . -Cbuild-dir=build/$* -Ccmake.define.LOEVE_THIS_CPU_ONLY=$(if $(filter native,$*),ON,OFF)
	touch $@

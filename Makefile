# Every target installs what it needs into the user's cache folder, through scripts/env.
ENV := scripts/env
JOBS ?= $(shell nproc)
TAILRACE := build/bin/tailrace
DEMO := build/demo

.PHONY: build demo test cluster lint format bench soak differential expressions docstrings interop
.PHONY: package bundle installs asan tsan fuzz clean

build: build/build.ninja
	@$(ENV) cmake --build --preset release --parallel $(JOBS) --target tailrace

demo: build
	@rm -rf $(DEMO)
	$(ENV) python examples/make_ad_events.py $(DEMO)/events
	$(ENV) $(TAILRACE) run examples/ad_pipeline --warehouse $(DEMO)/warehouse --conf events=$(DEMO)/events --log-level warning
	$(TAILRACE) sql --warehouse $(DEMO)/warehouse -e "SELECT * FROM gold.campaign_minutes ORDER BY minute, campaign"

test: build/build.ninja
	@$(ENV) cmake --build --preset release --parallel $(JOBS)
	$(ENV) ctest --test-dir build --parallel $(JOBS) --output-on-failure
	$(ENV) pytest $(ARGS)
	$(if $(ARGS),,$(ENV) pytest tests/cluster)

cluster: build
	$(ENV) pytest tests/cluster $(ARGS)

lint: build
	$(ENV) sh -c 'clang-format --dry-run --Werror $$(find bench src tests -name "*.cc" -o -name "*.h")'
	$(ENV) ruff format --check
	$(ENV) ruff check
	$(ENV) mypy
	$(ENV) python scripts/tidy.py build

format:
	$(ENV) sh -c 'clang-format -i $$(find bench src tests -name "*.cc" -o -name "*.h")'
	$(ENV) ruff format

bench: build
	PYTHONPATH=tests $(ENV) python bench/run.py $(ARGS)

soak: build
	PYTHONPATH=tests $(ENV) python bench/soak.py $(ARGS)

differential: build
	PYTHONPATH=bench:tests $(ENV) python tests/differential/against_spark.py $(ARGS)

expressions: build
	PYTHONPATH=bench:tests $(ENV) python tests/differential/expressions.py $(ARGS)

docstrings: build
	PYTHONPATH=bench:tests $(ENV) python tests/differential/docstrings.py $(ARGS)

interop: build
	PYTHONPATH=bench $(ENV) pytest tests/interop $(ARGS)

package:
	JOBS=$(JOBS) $(ENV) python -m pip wheel --verbose --disable-pip-version-check --no-deps --wheel-dir dist .

# The wheel's build hook calls this.
bundle: build
	$(ENV) python scripts/wheel/bundle.py $(TAILRACE) build/bundle

installs: package
	JOBS=$(JOBS) $(ENV) pytest tests/installs $(ARGS)

# The tests that are left out measure memory, which a sanitizer multiplies, or clear the
# environment, which holds its settings.
UNSANITIZED := test_large_state or test_limits or stay_within_memory or larger_than_the_budget
UNSANITIZED += or needs_no_environment
asan tsan: %: build-%
	$(ENV) scripts/sanitized build/$@ ctest --test-dir build/$@ --parallel $(JOBS) --output-on-failure
	$(ENV) scripts/sanitized build/$@ pytest -k "not ($(UNSANITIZED))" $(ARGS)

fuzz: build-asan
	$(ENV) scripts/sanitized build/asan python tests/fuzz/run.py $(ARGS)

build-%:
	$(ENV) cmake --preset $* --log-level=WARNING
	$(ENV) cmake --build --preset $* --parallel $(JOBS)

# A new compiler, linker or Python voids what CMake has found.
build/build.ninja: CMakePresets.json environment.yml
	@$(ENV) cmake --preset release --fresh --log-level=WARNING

clean:
	rm -rf build dist

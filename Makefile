ENV := scripts/env
JOBS ?= $(shell nproc)

.PHONY: build configure clean

build: configure
	@$(ENV) cmake --build --preset release --parallel $(JOBS) --target tailrace

configure:
	@$(ENV) sh -c 'test -f build/build.ninja || cmake --preset release'

clean:
	rm -rf build

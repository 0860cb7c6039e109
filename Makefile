# A front for CMake and the scripts; docs/development.md describes each target.

PREFIX ?= /usr/local

.PHONY: all install deb test lint fuzz soak bench demo clean
.NOTPARALLEL:

all:
	@scripts/build build

install: all
	cmake --install build --prefix "$(PREFIX)"

deb:
	@scripts/install-packages build deb
	@scripts/deb

test:
	@scripts/install-packages build browser desktop test
	@scripts/test

lint:
	@scripts/install-packages build lint
	@scripts/lint $(FILES)

fuzz:
	@scripts/install-packages build fuzz
	@scripts/fuzz $(ONLY)

soak:
	@scripts/install-packages build browser soak
	@scripts/build build
	@tests/soak/run $(ONLY)

bench:
	@scripts/install-packages build browser desktop bench
	@scripts/build build
	@bench/run $(ONLY)

# The URL goes through the environment unexpanded, so that `$` and `&` in it stay as typed.
unexport URL
demo: export DEMO_URL := $(value URL)
demo:
	@scripts/install-packages build browser demo
	@scripts/build build
	@python3 demo/demo.py build/bin/hutch $${DEMO_URL:+"$$DEMO_URL"}

clean:
	rm -rf build hutch-demo.png

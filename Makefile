# A front for CMake and the scripts; docs/development.md describes each target.

PREFIX ?= /usr/local
# Not from the environment, where other toolchains set these names.
ARCH =
CROSS =

.PHONY: all install deb test test-cross test-package test-source lint fuzz soak bench reference demo clean
.NOTPARALLEL:

all:
	@scripts/build build

install: all
	cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

deb:
	@scripts/install-packages build deb $(if $(filter no,$(CROSS)),,cross)
	@ARCH="$(ARCH)" CROSS="$(CROSS)" scripts/deb

test:
	@scripts/install-packages build browser desktop test
	@scripts/test

test-cross:
	@scripts/install-packages build cross
	@tests/package/cross

test-package: deb
	@scripts/install-packages clean-root
	@tests/package/run deb "$$(ls -t build/hutch_*.deb | head -n 1)"

test-source:
	@scripts/install-packages clean-root
	@tests/package/run source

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

reference: all
	@python3 -B scripts/reference/generate.py build/bin/hutch docs

# The URL goes through the environment unexpanded, so that `$` and `&` in it stay as typed.
unexport URL
demo: export DEMO_URL := $(value URL)
demo:
	@scripts/install-packages build browser demo
	@scripts/build build
	@python3 demo/demo.py build/bin/hutch $${DEMO_URL:+"$$DEMO_URL"}

clean:
	rm -rf build hutch-demo.png

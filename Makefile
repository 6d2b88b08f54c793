# `make run` and `make test` install what they need into a cache outside the checkout; see scripts/tools.

CLAUDE_VERSION ?=
export CLAUDE_VERSION

# Each end-to-end test runs several real programs, so more at once than there are cores only slows them all.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

RELEASE := $(abspath $(or $(CARGO_TARGET_DIR),target))/release

.PHONY: run build demo dist install test lint unit e2e bench soak wasm

# The build goes on PATH, so that `maalem` is a command in every pane.
run: build
	path=$$(scripts/tools path) && PATH="$(RELEASE):$$path" && maalem $(ARGS)

build: wasm
	cargo build --locked --release --package maalem

demo:
	scripts/demo

dist:
	scripts/dist
	scripts/dist-node --binary "$(RELEASE)/maalem"

install:
	PREFIX="$(PREFIX)" scripts/install

test: lint unit e2e

lint: wasm
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test e2e --test live_keys -- -D warnings
	cargo clippy --locked --package maalem-plugin --package maalem-screen --target wasm32-wasip1 -- -D warnings
	shellcheck=$$(scripts/tools shellcheck) && "$$shellcheck" scripts/* .ci/run
	scripts/test-node lint

unit: wasm
	cargo test --locked --workspace --no-fail-fast

e2e: wasm
	scripts/tools zellij
	scripts/tools claude $(CLAUDE_VERSION)
	scripts/tools claude 2.1.200
	scripts/tools sshd
	scripts/tools faketime
	cargo test --locked --workspace --test e2e --test live_keys -- --test-threads=$(JOBS) --skip crowds::
	cargo test --locked --workspace --test e2e -- --test-threads=1 crowds::

bench: build
	cargo run --locked --quiet --package maalem-e2e --bin bench -- "$(RELEASE)/maalem" $(ARGS)
ifeq ($(ARGS),)
	cargo bench --locked --package maalem-screen --package maalem-rules --package maalem-history
	cargo bench --locked --package maalem-history -- 5000
	cargo run --locked --quiet --package maalem-screen --example score
	scripts/dist-node
	cargo bench --locked --package maalem-node
endif

soak: build
	cargo run --locked --quiet --package maalem-e2e --bin soak -- "$(RELEASE)/maalem" $(ARGS)

wasm:
	scripts/tools wasm

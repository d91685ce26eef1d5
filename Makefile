SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
# The steps share Cargo's target folder and the lab, and their order puts quick failures first.
.NOTPARALLEL:

version := $(shell sed -n 's/^version: //p' charts/zoocrat/Chart.yaml)

IMAGE ?= zoocrat:$(version)
REGISTRY ?=
VERSION ?=
PLAIN_HTTP ?=
FILTER ?=
SIM_SEEDS ?= 0..100000
SOAK_SEED ?= 1
SOAK_SECONDS ?= 600
PARTS ?=

lab := tests/lab/lab
chart := charts/zoocrat
crd := leaderelections.zoocrat.io.yaml
static := target/lab/zoocrat
scripts := .ci/run manifests/generate release/build release/image release/push $(wildcard $(chart)/files/*.sh) $(lab) tests/lab/demo \
	tests/lab/lib/node-init tests/cluster/run tests/versions tests/released/build $(wildcard tests/*/check) tests/release/package \
	$(wildcard tests/lab/images/*.sh tests/lab/images/*/*.sh tests/apps/*.sh)

# Cargo names what it built, wherever its target folder is.
json := --message-format=json-render-diagnostics
executable = jq --slurp --exit-status --raw-output 'map(select(.target.name == "$(1)").executable | strings)[0]'

# Builds the cluster tests, and names the program in the shell variable `tests`.
build_cluster_tests = tests=$$(cargo test --locked --test cluster --no-run $(json) | $(call executable,cluster))
# Builds release 0.2.0 if the filter $(1) selects a test that upgrades from it. That build takes the place of today's
# program in Cargo's target folder, so the cluster tests must be built again afterwards.
build_released_for = $(build_cluster_tests); selected=$$("$$tests" --list $(1)); \
	if [[ $$selected == *::format_2::* ]]; then tests/released/build; fi
# Runs a command in a new lab whose nodes have the operator's image.
in_lab = $(lab) with sh -c 'lab load-operator $(static) && exec "$$@"' -
on_newer_zookeeper = the_labs_servers latch:: selector:: curator:: tokens::a faults::zookeeper:: private::the commands::no_two \
	the_chart_with_no_values

.PHONY: help demo lab test lint unit-test cluster-test test-faults test-apps test-versions test-release soak bench
.PHONY: release dist image generate surface tools static

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: static ## Watch traffic follow the leader, in a throwaway cluster
	@$(lab) with tests/lab/demo $(static)

lab: static ## Open a shell in that cluster, with the chart and the example installed
	@$(lab) with tests/lab/demo $(static) --shell

test: lint unit-test cluster-test ## Run the linters, the unit tests and the cluster tests, then an install on Kubernetes 1.30
	$(build_cluster_tests); tests/versions --quick $(static) "$$tests"

lint: tools ## Check the Rust, the scripts, the Java, the Python, the Lua, the workflow, the chart and the generated manifests
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	cargo clippy --test cluster --test soak --test bench --locked -- -D warnings
	shellcheck --external-sources --check-sourced --source-path=SCRIPTDIR $(scripts)
	$(lab) tool javac -Xlint:all,-path,-classfile -Werror -cp "$$(<tests/curator/classpath)" -d target/lint tests/curator/*.java
	$(lab) tool helm lint --strict --quiet --kube-version 1.34.0 $(chart)
	$(lab) tool helm lint --strict --quiet --kube-version 1.34.0 $(chart) \
		--set zookeeper.replicas=3,zookeeper.persistence.enabled=true
	$(lab) tool helm lint --strict --quiet --kube-version 1.34.0 $(chart) --values tests/monitoring/all-options.yaml
	$(lab) tool luacheck --quiet --std none --read-globals obj -- manifests/argocd/health.lua
	flake8 --max-line-length 120 tests/clients tests/apps
	$(lab) tool actionlint
	$(lab) tool tests/chart/check
	$(lab) tool tests/monitoring/check
	tests/lab/check
	tests/release/package --list
	$(lab) tool manifests/generate --check

unit-test: ## Run the tests that need no root and no cluster
	cargo test --locked

cluster-test: static ## Run the cluster tests, or those whose name contains FILTER
	$(call build_released_for,$(FILTER))
	$(build_cluster_tests); $(if $(FILTER),$(in_lab) "$$tests" --test-threads=4 $(FILTER),tests/cluster/run $(static) "$$tests")

test-faults: static ## Run the cluster tests that disturb the whole cluster for more than half a minute
	$(call build_released_for,::slow_)
	$(build_cluster_tests); $(in_lab) "$$tests" ::slow_ --skip three_nodes::
	$(build_cluster_tests); LAB_NODES=3 $(in_lab) "$$tests" three_nodes::

test-apps: static ## Test with Flink, Spark, Solr, Hadoop, Curator 5.9, Mosquitto, Traefik, Celery, MariaDB and ZooKeeper 3.9
	for app in flink spark solr mosquitto traefik celery mariadb; do $(lab) app $$app; done
	$(build_cluster_tests); $(in_lab) "$$tests" --test-threads=2 apps::
	$(build_cluster_tests); LAB_NODES=3 $(in_lab) "$$tests" mosquitto::subscribers celery:: mariadb::
	$(build_cluster_tests); LAB_DNS_CACHE=30 $(in_lab) "$$tests" mosquitto::gates
	$(build_cluster_tests); LAB_ZOOKEEPER=3.9 $(in_lab) "$$tests" --test-threads=4 $(on_newer_zookeeper)

test-versions: static ## Run the main cluster tests on other versions, proxy modes and IP families
	$(build_cluster_tests); tests/versions $(static) "$$tests"

test-release: tools dist ## Follow the README from a release to a routed Service, and install with Cargo
	$(lab) with tests/release/check
	tests/release/package --install

soak: static ## Simulate 100,000 histories, fuzz the parsers, then inflict faults on a real cluster and on gates
	SIM_SEEDS=$(SIM_SEEDS) cargo test --locked --profile soak --bin zoocrat -- \
		sim::promises sim::the_other_rules --include-ignored --nocapture
	FUZZ=100 cargo test --locked --profile soak --bin zoocrat -- properties:: calls::tests::
	tests=$$(cargo test --locked --test soak --no-run $(json) | $(call executable,soak)); \
	$(in_lab) env SOAK_SEED=$(SOAK_SEED) SOAK_SECONDS=$(SOAK_SECONDS) "$$tests" --nocapture

bench: tools dist ## Measure the release build beside its baselines, in all PARTS or those named
	$(lab) app haproxy
	cargo test --locked --release --test bench -- $(PARTS)

release: ## Push the image and the chart to REGISTRY, and leave the kubectl plugin in target/dist
	@release/push --check
	@$(MAKE) --no-print-directory dist
	@release/push

dist: ## Build the release for this machine's architecture into target/dist
	@release/build

image: ## Build the operator's image with Docker, named IMAGE
	docker build --tag $(IMAGE) .

generate: tools ## Rewrite the CRD, the chart's copy of it and the kustomize base
	crd=$$(cargo run --quiet --locked -- crd); printf '%s\n' "$$crd" | tee crds/$(crd) >$(chart)/files/$(crd)
	$(lab) tool manifests/generate

surface: ## Rewrite the snapshot of the names that users write against, and the manual's generated tables
	REWRITE_SURFACE=1 cargo test --locked --bin zoocrat surface::

tools: ## Install what the lab and the linters need, if it is missing
	@$(lab) tools

# Builds the lab's operator. Only the last crate gets the flag, so the tests' compiled dependencies are reused.
static: tools
	@mkdir -p $(dir $(static))
	@built=$$(cargo rustc --locked --bin zoocrat $(json) -- -C target-feature=+crt-static | $(call executable,zoocrat)); \
	strip -o $(static) "$$built"

# Programs are installed under .local/, at these versions, when a target first needs them.
PROGRAMS := etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 \
	temporalio-cli=1.7.0 vault=2.0.1 gitea=1.25.5 postgresql=18.6 python=3.12.15
# These come from PyPI, each into a virtual environment of its own.
SYNAPSE := matrix-synapse==1.163.2 psycopg2-binary==2.9.13
HEISENBRIDGE := heisenbridge==1.15.4
COMMODORE := syn-commodore==1.35.1
JSONNET_BUNDLER := github.com/jsonnet-bundler/jsonnet-bundler/cmd/jb@v0.6.0
TOOLS := kubernetes-helm=4.2.0 docker-compose=5.5.1
PROMETHEUS := prometheus=2.34.0
KEYCLOAK := 26.5.6
LINTER := golangci-lint=2.12.2 ruff=0.16.9 mypy=2.3.0
# This version of py-rattler, from PyPI, installs the programs where there is no micromamba, mamba or conda.
RATTLER := 0.28.0
CONTROLLER_GEN := sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
WORKFLOWCHECK := go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
TEMPORAL_SERVER := $(addsuffix @v1.31.2,go.temporal.io/server/cmd/server go.temporal.io/server/cmd/tools/sql)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PREFIX ?= $(HOME)/.local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE ?= localhost/pawl:$(VERSION)
IMAGE_ARCHIVE ?= dist/pawl.oci.tar
# With cgo, the code for Kustomize's plugins would make the linker keep every function.
BUILD := go build -tags kustomize_disable_go_plugin_support
RELEASE_BUILD ?= CGO_ENABLED=0 go build -trimpath
RELEASE_LDFLAGS ?= -s -w
# golangci-lint runs go vet, which would otherwise analyse every library once more for each way of building it.
GO_TEST := go test -vet=off
CONDA ?= $(firstword $(foreach c,micromamba mamba conda,$(shell command -v $(c) >/dev/null && echo $(c))))
PYTHON ?= python3
# With TEMPORAL=production, up and demo run Temporal on PostgreSQL in place of its dev server.
PRODUCTION := $(filter production,$(TEMPORAL))
# With CLUSTERS=2, they also run a workload cluster and the fleet API.
STACK_FLAGS := $(if $(PRODUCTION),--production-temporal) $(if $(filter 2,$(CLUSTERS)),--workload)
# Go turns cgo off where there is no C compiler. The race detector needs it.
HAS_CGO = $(filter 1,$(shell go env CGO_ENABLED))
RACE = $(if $(HAS_CGO),-race)

# The linter's cache holds absolute paths, so one that is shared with another checkout reports that one's files.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.local/lint-cache

# Public data that some tests need. Without it they are skipped.
export PAWL_TEST_CATALOGS ?= $(abspath $(wildcard ../shared/catalogs))
export PAWL_TEST_CRDS ?= $(abspath $(wildcard ../shared/crds))

.PHONY: help build install dist image demo up down test test-full test-unit test-steps test-keycloak chaos bench histories lint generate stack programs temporal-server commodore linter

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' Makefile

build: ## Build bin/pawl
	$(BUILD) -ldflags '-X main.version=$(VERSION)' -o bin/pawl ./cmd/pawl

install: build ## Put pawl in PREFIX/bin, as a plugin of kubectl too
	mkdir -p "$(PREFIX)/bin"
	install bin/pawl "$(PREFIX)/bin/pawl"
	$(call link-plugin,"$(PREFIX)/bin")

dist: ## Build release archives for PLATFORMS, and their checksums, in dist/
	@rm -rf dist/pawl_*
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=pawl_$(VERSION)_$${os}_$$arch; echo "dist/$$name.tar.gz"; \
		mkdir -p dist/$$name/deploy; \
		$(call release-build,$$os,$$arch,dist/$$name/bin/pawl); \
		$(call link-plugin,dist/$$name/bin); \
		cp -R LICENSE README.md CHANGELOG.md docs examples dist/$$name; cp -R deploy/chart deploy/vault-policy.hcl dist/$$name/deploy; \
		tar -czf dist/$$name.tar.gz -C dist $$name; rm -r dist/$$name; \
	done
	@cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz > SHA256SUMS

image: ## Build an OCI archive of IMAGE for Linux, in dist/, without Docker
	@set -e; binaries=$$(mktemp -d); trap 'rm -r "$$binaries"' EXIT; \
	for arch in $(patsubst linux/%,%,$(filter linux/%,$(PLATFORMS))); do \
		echo "Building for linux/$$arch"; $(call release-build,linux,$$arch,"$$binaries/$$arch"); \
	done; \
	go run ./deploy/cmd/image -name "$(IMAGE)" -output "$(IMAGE_ARCHIVE)" "$$binaries"/*

demo: stack $(if $(PRODUCTION),temporal-server) ## Start the stack and Pawl, and run the examples
	@.local/bin/stack demo $(STACK_FLAGS)

up: stack $(if $(PRODUCTION),temporal-server) ## Start the stack without Pawl, and write .local/env
	@.local/bin/stack up $(STACK_FLAGS)

down: ## Stop what demo or up started
	@if [ -x .local/bin/stack ]; then .local/bin/stack down; else echo "Nothing is running."; fi

# The compiler and the linters spend less time on collecting garbage, for more memory.
test-unit test-steps lint: export GOGC := 300

test: test-unit test-steps ## Run the quick tests, and each feature's main story on the real stack
	$(GO_TEST) -count=1 -short ./test/e2e

test-full: test-unit test-steps temporal-server commodore ## Run all tests
	$(GO_TEST) -count=1 -timeout 75m ./test/e2e ./test/install ./test/example ./test/bench
	$(GO_TEST) -count=1 -run '^TestExamplesBecomeReady$$' ./test/e2e -args -production-temporal

test-unit: ## Run the tests that need no server
	$(GO_TEST) $(RACE) $$(go list ./... | grep -v /test/) ./test/style

test-steps: stack ## Run the tests of steps and clients against real servers, without Temporal
	$(GO_TEST) -count=1 $(RACE) ./test/steps ./test/contract ./test/conformance

test-keycloak: stack ## Run the Keycloak example against the real one; needs Java and Maven
	mvn --quiet --batch-mode dependency:copy -Dartifact=org.keycloak:keycloak-quarkus-dist:$(KEYCLOAK):tar.gz -DoutputDirectory=.local/keycloak
	$(GO_TEST) -count=1 -v -run TestExampleKeycloakClient ./test/e2e -args -keycloak=$(CURDIR)/.local/keycloak/keycloak-quarkus-dist-$(KEYCLOAK).tar.gz

SEED ?= 1
chaos: stack ## Break a few hundred objects' runs with 112 faults and people's mistakes; SEED=N picks others
	$(GO_TEST) -count=1 -v -timeout 90m -run TestChaos ./test/e2e -args -patience=20m \
		-chaos.seed=$(SEED) -chaos.faults=112 -chaos.mistakes=6 -chaos.teams=15 -chaos.clusters=6 -chaos.homeservers=2

bench: stack temporal-server ## Time Pawl beside plain clients
	$(GO_TEST) -v -run '^$$' -bench . -benchtime 1x -timeout 90m ./test/bench

histories: stack ## Add fresh histories to those that the tests replay
	$(GO_TEST) -count=1 -run TestRunsReplay ./test/e2e -args -record

lint: linter ## Run the linters, and check that generated files are up to date
	.local/linter/bin/golangci-lint run
	.local/linter/bin/ruff check --quiet --no-cache test internal
	.local/linter/bin/mypy --strict --ignore-missing-imports --cache-dir=/dev/null test/conda test/kubelet test/conformance internal/matrix
	go run $(WORKFLOWCHECK) ./workflows/...
	@rm -rf .local/generated
	$(call controller-gen,.local/generated/api,.local/generated/crds)
	@diff -u api/v1alpha1/zz_generated.deepcopy.go .local/generated/api && diff -ru deploy/chart/files/crds .local/generated/crds \
		|| { echo "Generated files are out of date: run make generate." >&2; exit 1; }
	go mod tidy -diff

generate: ## Generate the CRDs and deep copies from api/
	$(call controller-gen,api/v1alpha1,deploy/chart/files/crds)

stack: programs build ## Install and build all that the stack runs
	@go build -o .local/bin/ ./test/cmd/... ./examples/automations/ipam-worker

programs:
	$(call conda-install,.local/tools,$(TOOLS))
	$(call conda-install,.local/prometheus,$(PROMETHEUS))
	$(call conda-install,.local/programs,$(PROGRAMS))
	$(call pip-install,.local/programs/synapse,$(SYNAPSE))
	$(call pip-install,.local/programs/heisenbridge,$(HEISENBRIDGE))

temporal-server:
	@[ "$$(cat .local/$@/.pinned 2>/dev/null)" = "$(TEMPORAL_SERVER)" ] || { \
		echo "Building $(TEMPORAL_SERVER), which takes minutes"; \
		GOBIN="$(CURDIR)/.local/$@" go install $(TEMPORAL_SERVER) && echo "$(TEMPORAL_SERVER)" > .local/$@/.pinned; }

commodore: programs
	$(call pip-install,.local/$@,$(COMMODORE))
	@[ -x .local/$@/bin/jb ] || GOBIN="$(CURDIR)/.local/$@/bin" go install $(JSONNET_BUNDLER)

linter:
	$(call conda-install,.local/linter,$(LINTER))

# Builds pawl for the system $(1) and the architecture $(2), as the file $(3).
release-build = GOOS=$(1) GOARCH=$(2) $(RELEASE_BUILD) -ldflags '$(RELEASE_LDFLAGS) -X main.version=$(VERSION)' -o $(3) ./cmd/pawl

# kubectl finds a plugin and its completion by these names.
link-plugin = ln -sf pawl $(1)/kubectl-pawl && ln -sf pawl $(1)/kubectl_complete-pawl

# Writes the deep copies to the folder $(1), and the CRDs to $(2).
controller-gen = go run $(CONTROLLER_GEN) object crd paths=./api/... output:object:dir=$(1) output:crd:dir=$(2) \
	&& go run ./deploy/cmd/crds $(2)

ifeq ($(CONDA),)
conda-create = $(PYTHON) test/conda/create.py --rattler $(RATTLER)
else
conda-create = $(CONDA) create --yes --quiet --override-channels --channel conda-forge
endif

# Installs the packages $(2) in the folder $(1), unless exactly those are there.
define conda-install
	@[ "$$(cat $(1)/.pinned 2>/dev/null)" = "$(2)" ] || { \
		command -v $(firstword $(conda-create)) >/dev/null || { \
			echo "There is no $(firstword $(conda-create)). Installing $(2) takes Python 3.10 or later, or micromamba." >&2; exit 1; }; \
		echo "Installing $(2)"; rm -rf $(1); \
		$(conda-create) --prefix "$(CURDIR)/$(1)" $(2) && echo "$(2)" > $(1)/.pinned; }
endef

# Installs the Python packages $(2) in the virtual environment $(1), unless exactly those are there.
define pip-install
	@[ "$$(cat $(1)/.pinned 2>/dev/null)" = "$(2)" ] || { \
		echo "Installing $(2)"; .local/programs/bin/python -m venv --clear $(1) \
			&& $(1)/bin/pip install --quiet --disable-pip-version-check $(2) && echo "$(2)" > $(1)/.pinned; }
endef

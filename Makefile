VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
DATA ?= .data
PACKAGES ?= ./...

# What the tests run besides Go. scripts/require.sh knows how to install each.
TEST_PROGRAMS := cc redis-server postgres pgbouncer nginx curl jq node chromium promtool

# Go's test cache knows nothing of the servers, nor of the binary that tests run, so -count=1 turns it off.
TEST_FLAGS := -count=1 -timeout 30m

# An end-to-end package runs whole deployments, so two at once only starve each other. The others go in pairs,
# and in reverse order, which starts the two longest first.
E2E_PACKAGES = $(filter voucherd/e2e%,$(shell go list $(PACKAGES)))
OTHER_PACKAGES = $(filter-out voucherd/e2e%,$(shell go list $(PACKAGES) | sort -r))

# The quick loop: the rules, the commit protocol, the adapters of the three stores, the API and the flags.
SHORT_PACKAGES := ./domain ./internal/ordering ./internal/history ./internal/reload \
	./redisscripts ./eventstore/... ./projector ./api ./cmd/voucherd
# This half of a property test also runs on the Redis stand-in, whose Lua would take a third of the time.
SHORT_SKIP := TestLuaAgreesWithDomain/orders
# Then, on the built binary: every operation against openapi.yaml, and a crowd's orders from route to row.
SHORT_E2E := TestEveryOperationMatchesTheDocument|TestTwoInstances//a_thousand_buyers

# The fault suite. SEEDS=0 means 50 on each broker and 10 on the cluster.
TARGET ?= all
SEEDS ?= 0
FIRST ?= 1
PARALLEL ?= 4

# The comparison with another binary. An even number of rounds lets each go first equally often.
PART ?= .
ROUNDS ?= 4
RUN_TIME ?= 8s
AGAINST ?=

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

GOLANGCI_LINT_VERSION := 2.12.2
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5

.DEFAULT_GOAL := help
.PHONY: help build run demo test-short test chaos bench compare dist lint check-api check-client check-compose

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/voucherd
	go build -ldflags "-X main.version=$(VERSION)" -o bin/voucherd ./cmd/voucherd

run: build ## Start everything on this machine, with data in .data (flags: ARGS=...)
	@exec bin/voucherd dev --data "$(DATA)" $(ARGS)

demo: build ## Start the example shop with voucherd (flags: ARGS=...)
	@exec scripts/demo.sh $(ARGS)

test-short: ## Run the core of the tests in two minutes, without the race detector
	@scripts/require.sh redis-server postgres
	go test -p 1 $(TEST_FLAGS) $(SHORT_PACKAGES) -skip '$(SHORT_SKIP)'
	go test $(TEST_FLAGS) ./e2e -run '$(SHORT_E2E)'

# The packages share one binary, which each would otherwise link for itself. `go list -export` compiles the tests on
# all cores, where `go test -p 1` would use one. By default, the race detector sleeps for a second after each package.
test: export VOUCHERD_TEST_BINARY ?= $(CURDIR)/bin/voucherd-race
test: export GORACE ?= atexit_sleep_ms=0
test: ## Run all tests on real servers, installing missing ones (narrow: PACKAGES=... ARGS=...)
	@echo "The whole suite takes about 30 minutes on two cores. For a verdict in two minutes, run: make test-short"
	@scripts/require.sh $(TEST_PROGRAMS)
	go build -race -o bin/voucherd-race ./cmd/voucherd
	go list -race -export -test $(PACKAGES) >/dev/null
	@$(if $(OTHER_PACKAGES),go test -race -p 2 $(TEST_FLAGS) $(OTHER_PACKAGES) $(ARGS))
	@$(if $(E2E_PACKAGES),go test -race -p 1 $(TEST_FLAGS) $(E2E_PACKAGES) $(ARGS))

chaos: ## Run the fault suite (TARGET=jetstream|redis|cluster|all SEEDS=N FIRST=N PARALLEL=N)
	@scripts/require.sh redis-server postgres
	go test -C e2e/chaos -count=1 -timeout 0 -parallel $(PARALLEL) -run TestPromiseHoldsUnderFaults $(ARGS) \
		-args -target $(TARGET) -seeds $(SEEDS) -first $(FIRST)

bench: ## Measure against the classic designs and the last release, and rewrite the figures in docs/performance.md
	@scripts/require.sh redis-server postgres wrk zookeeper
	go test -C bench -run '^$$' -bench Sale -benchtime 1x -timeout 0 -args -update $(ARGS)

compare: ## Measure against the last release alone (PART=accepted|stored|sold-out|payments|hundred-vouchers|two-instances|lone ROUNDS=N RUN_TIME=8s AGAINST=BINARY)
	@scripts/require.sh redis-server postgres wrk
	go test -C bench -run '^$$' -bench 'Compare/($(PART))' -benchtime 1x -timeout 0 \
		-args -rounds $(ROUNDS) -run-time $(RUN_TIME) -against '$(abspath $(AGAINST))'

dist: ## Build static release archives in dist/ (narrow: PLATFORMS=linux/amd64)
	@scripts/dist.sh "$(VERSION)" "$(DIST)" $(PLATFORMS)

lint: ## Run go vet, golangci-lint with the import rules, and the linter of the console and the shop
	go vet $(PACKAGES)
	scripts/golangci-lint.sh $(GOLANGCI_LINT_VERSION) run $(PACKAGES)
	scripts/lint-console.sh

check-api: ## Fail if an exported Go name of the last release has broken
	scripts/check-api.sh $(APIDIFF_VERSION)

check-client: ## Lint openapi.yaml, generate a TypeScript client from it, and compile examples/typescript
	scripts/check-client.sh

check-compose: ## Validate docker-compose.yml; needs no Docker engine
	scripts/check-compose.sh

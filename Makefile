SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: help build demo test lint generate fresh baseline e2e e2e-engines e2e-fixes chaos chaos-short bench clean

# The tools are modules of their own, and -modfile does not work in a workspace. Linting without go.work also proves
# that each module stands alone, as `go install` needs.
BUF := GOWORK=off go tool -modfile=$(CURDIR)/tools/buf/go.mod buf
LINT := GOWORK=off go tool -modfile=$(CURDIR)/tools/lint/go.mod golangci-lint
TEMPL := GOWORK=off go tool -modfile=$(CURDIR)/tools/templ/go.mod templ
BASELINE := proto/released.binpb

# `make e2e ARGOCD=2.14` runs the test cluster with that release of Argo CD.
ifdef ARGOCD
export TESTCLUSTER_ARGOCD := $(ARGOCD)
endif

# $(call tagged,TAG) lists the packages that have tests behind a build tag.
tagged = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build $(1)( |$$)' ./pkg ./services ./tests)))
scratch = tmp=$$(mktemp -d) && trap 'rm -rf "$$tmp"' EXIT

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' Makefile

build: ## Build bin/syncsleuth
	go build -o bin/syncsleuth ./services/syncsleuth

demo: build ## Print the findings of real recordings, and serve the console until Ctrl-C
	bin/syncsleuth demo

test: ## Run the tests that need nothing but Go
	go test ./... ./tests/...

lint: ## Check the contract and the Go code
	$(BUF) lint
	$(BUF) breaking --against $(BASELINE)
	go vet -tags bench,chaos,e2e,engines,fixes ./... ./tests/...
	$(LINT) run
	cd tests && $(LINT) run

generate: ## Write pkg/api, the templates' code, the schema, the rules' pages and deploy/manifests anew (needs helm)
	$(BUF) generate
	go generate ./...
	go test ./tests/contract -update
	deploy/render.sh deploy/manifests

fresh: ## Fail if pkg/api, the templates' code or deploy/manifests is stale (needs helm); `make test` checks the rest
	@$(scratch) && $(BUF) generate --output "$$tmp" && deploy/render.sh "$$tmp/manifests" && \
		diff -ru pkg/api "$$tmp/pkg/api" && diff -ru deploy/manifests "$$tmp/manifests" && \
		(cd services/console/internal/pages && $(TEMPL) generate -check -log-level warn) && \
		(cd services/internal/timechart && $(TEMPL) generate -check -log-level warn) || \
		{ echo 'Generated files are stale, or could not be made. Run: make generate' >&2; exit 1; }

baseline: ## Freeze the contract as it stands; do this at each release
	$(BUF) build --exclude-source-info --output $(BASELINE)

e2e: ## Run the suites that need a real cluster or other programs (see docs/testing.md)
	go run ./tests/cluster/cmd/testcluster -build
	go test -tags e2e -count 1 -p 1 -timeout 40m $(call tagged,e2e)

e2e-engines: ## Run the real controllers of Tekton, Argo Workflows and Argo Rollouts beside Argo CD
	go run ./tests/cluster/cmd/testcluster -build -engine all
	go test -tags engines -count 1 -timeout 40m $(call tagged,engines)

e2e-fixes: ## Stage an incident for each cause, and apply the fix that its finding prints
	go run ./tests/cluster/cmd/testcluster -build
	go test -tags fixes -count 1 -parallel 32 -timeout 40m $(call tagged,fixes)

chaos: ## Run the long fault suite
	go test -tags chaos -count 1 -p 1 -timeout 120m -v $(call tagged,chaos)

chaos-short: ## Run the short fault suite
	go test -tags chaos -count 1 -p 1 -timeout 20m -short $(call tagged,chaos)

bench: ## Print each speed and memory figure beside its baseline
	go test -tags bench -count 1 -p 1 -timeout 120m -v $(call tagged,bench)

clean: ## Remove what build and a release leave
	rm -rf bin dist

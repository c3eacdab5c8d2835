# `make help` lists the targets.
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/local/go/bin:/usr/sbin:/sbin
export CGO_ENABLED := 0
# The linters, the tests and the build then share what has been compiled.
export GOFLAGS += -trimpath
# A cached finding names its file by an absolute path, so checkouts cannot share the linter's cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
# It is not exported, so that only the recipes that use it need git.
VERSION ?= $(or $(shell scripts/version.sh),$(error there is no version))
export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 315532800)
export MAINTAINER ?= nodegate maintainers <nodegate@example.com>
# With a shell in between, recipes find their commands on the PATH above in every version of make.
SHELL := /usr/bin/env sh

DIST ?= dist
ARCHES ?= amd64 arm64
FORMATS ?= deb rpm tar.gz
KUBE_VERSIONS ?= 1.29.4 1.30.3 1.31.4 1.32.3 1.33.4 1.34.3 1.35.4 1.36.3 1.37.2
CAPTURED := plugin-gone|own-balancer|leases|webhook|busy-volume|ipam-lock|no-snapshots|private-root|no-kmsg|reserves-all|own-faults
SOURCES := go.mod go.sum $(shell find cmd internal -name '*.go' ! -name '*_test.go')
# The daemon keeps most of its binary resident, and computes little. So only Go's own library is inlined, and functions are packed.
GO_BUILD = go build -trimpath -buildvcs=false -tags grpcnotrace -gcflags=all=-l -gcflags=std= -ldflags '-s -w -funcalign=8 -X main.version=$(VERSION)'
LAB_TEST := go test -count=1 -v -parallel 4
# The race detector needs a C compiler.
RACE_TEST = $(if $(shell command -v gcc),CGO_ENABLED=1 go test -race,go test)
UNIT_TEST = $(RACE_TEST) $$(go list ./... | grep -v '/test/e2e$$')

.PHONY: help build macos packages release vulnerabilities reference image eksa-image push install uninstall setup demo test test-all test-unit compile-unit test-slowest compile-long \
	test-core test-e2e test-without-agent test-versions test-vm test-arm64 test-cnis test-capi test-doctor test-bottlerocket \
	captures test-release test-race test-model fuzz chaos bench fleet soak lint clean go

build: go ## Build bin/nodegate
	$(GO_BUILD) -o bin/nodegate ./cmd/agent

# `sudo make install` after `make build` needs neither Go nor git.
bin/nodegate: $(SOURCES)
	$(MAKE) build

bin/linux-%/nodegate: go
	GOOS=linux GOARCH=$* $(GO_BUILD) -o $@ ./cmd/agent

bin/darwin-%/nodegate: go
	GOOS=darwin GOARCH=$* $(GO_BUILD) -o $@ ./cmd/agent

macos: $(ARCHES:%=bin/darwin-%/nodegate) ## Build `nodegate fleet` for macOS, into bin/darwin-*/

packages: build $(ARCHES:%=bin/linux-%/nodegate) ## Build deb, rpm and tar.gz into dist/
	rm -f $(DIST)/nodegate*.deb $(DIST)/nodegate*.rpm $(DIST)/nodegate*.tar.gz
	for arch in $(ARCHES); do VERSION=$(VERSION) packaging/build.sh $(DIST) $$arch $(FORMATS) || exit; done
	cd $(DIST) && sha256sum nodegate* >SHA256SUMS

release: packages image macos ## Build all that a release has into dist/, with SBOMs and checksums
	rm -f $(DIST)/nodegate*.cdx.json
	for arch in $(ARCHES); do VERSION=$(VERSION) packaging/release.sh $(DIST) $$arch || exit; done
	cd $(DIST) && sha256sum nodegate* >SHA256SUMS

vulnerabilities: go ## Look for known vulnerabilities in what the agent calls; it asks Go's vulnerability database
	"$$(cd tools/release && go tool -n govulncheck)" ./cmd/agent

reference: go ## Generate the reference, the man page and the JSON Schema from the code
	REGENERATE=1 go test -count=1 -p 1 -run IsCurrent ./cmd/agent ./test/docs

image: $(ARCHES:%=bin/linux-%/nodegate) ## Build the Bottlerocket image into dist/
	rm -f $(DIST)/nodegate*.oci.tar
	go run ./bottlerocket/image -version $(VERSION) -out $(DIST) $(ARCHES)
	cd $(DIST) && sha256sum nodegate* >SHA256SUMS

push: $(ARCHES:%=bin/linux-%/nodegate) ## Push the image: make push IMAGE=registry.example.com/nodegate:1.0.0
	go run ./bottlerocket/image -version $(VERSION) -push '$(or $(IMAGE),$(error set IMAGE to a registry, name and tag))' $(ARCHES)

eksa-image: ARCHES = amd64
eksa-image: go ## Add the agent to EKS Anywhere's kubeadm-bootstrap: make eksa-image BASE=image [CONFIG=file] [IMAGE=where to push]
	$(if $(BASE),,$(error set BASE to the kubeadm-bootstrap image of your EKS Anywhere bundle))
	$(MAKE) $(ARCHES:%=bin/linux-%/nodegate)
	go run ./bottlerocket/image -version $(VERSION) -out $(DIST) -eksa-base '$(BASE)' -eksa-config '$(CONFIG)' -push '$(IMAGE)' $(ARCHES)

install uninstall: bin/nodegate ## Install on this host, or remove from it
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && cp packaging/install.sh "$$work" && \
	packaging/stage.sh bin/nodegate "$$work/root" && \
	DESTDIR='$(abspath $(DESTDIR))' sh "$$work/install.sh" $(if $(filter uninstall,$@),--uninstall)

go:
	@scripts/setup.sh go

setup: go ## Install what the lab needs, if run as root
	@if [ "$$(id -u)" = 0 ]; then scripts/setup.sh lab; fi

demo: setup ## Show one join without the agent and one with it (root)
	@go run ./test/demo

# The scenarios wait for much of their time, and the unit tests are compiled in what is left over.
# The two slowest packages only compute, so they run then too, and test-unit finds a pass in Go's cache.
with_unit_tests = nice -n 19 $(MAKE) -s compile-unit test-slowest >/dev/null 2>&1 & $(MAKE) $(1); scenarios=$$?; wait; \
	$(MAKE) test-unit && exit $$scenarios

test: setup ## Run the unit tests and the core scenarios, which need root
	+$(call with_unit_tests,test-core)

test-all: setup compile-long ## Also run the other scenarios, and compile the long suites
	+$(call with_unit_tests,test-e2e)

test-unit: setup
	$(UNIT_TEST)

compile-unit: go
	$(UNIT_TEST) -exec true
	for arch in $(ARCHES); do GOOS=linux GOARCH=$$arch $(GO_BUILD) -o /dev/null ./cmd/agent || exit; done

test-slowest: go
	$(RACE_TEST) ./internal/agent ./internal/gate

compile-long: go
	go test -tags long -exec true ./test/...

test-core: setup
	scripts/repeat-failures.sh scripts/listed-scenarios.sh test/e2e/core.txt $(LAB_TEST) -timeout 30m ./test/e2e

test-e2e: setup
	scripts/repeat-failures.sh $(LAB_TEST) -timeout 90m $(if $(RUN),-run '$(RUN)') ./test/e2e

test-without-agent: setup ## Check that every scenario fails without the agent
	scripts/without-agent.sh $(if $(RUN),-run '$(RUN)')

test-versions: setup ## Run the join scenarios on each of KUBE_VERSIONS
	for version in $(KUBE_VERSIONS); do LAB_KUBE_VERSION=$$version $(LAB_TEST) -timeout 30m -run '^TestJoin' ./test/e2e || exit; done

test-vm: export LAB_KUBE_VERSION ?= $(lastword $(KUBE_VERSIONS))
test-vm: export LAB_PATIENCE ?= 5m
test-vm: setup ## Cut the power of virtual machines, copy their disks and set their clocks
	@scripts/setup.sh emulators
	$(LAB_TEST) -tags long -parallel 2 -timeout 3h -run '$(or $(RUN),^TestVM)' ./test/e2e $(if $(SEED),-first $(SEED) -lives 1)

test-arm64: go ## Run the unit tests and the commands for arm64, under emulation
	@scripts/setup.sh emulators
	GOARCH=arm64 go test -count=1 -exec '$(CURDIR)/scripts/as-arm64.sh' ./cmd/... ./internal/... ./test/compat

test-cnis: setup ## Join with each real CNI, and test the latch, on containerd 1.6 and 2
	for containerd in 1 2; do LAB_CONTAINERD=$$containerd $(LAB_TEST) -tags long -timeout 2h -run '^Test(CNI|Flannel|Latch|Evidence)' ./test/e2e || exit; done

test-capi: setup bin/darwin-arm64/nodegate ## Run every scenario with the real Cluster API and BYOH, and time them
	$(LAB_TEST) -tags long -timeout 2h -run '^Test(ClusterAPI|CAPI)' ./test/e2e
	$(LAB_TEST) -tags long -timeout 1h -run '^$$' -bench 'ClusterAPI|FleetCommands' -benchtime 1x ./test/bench

test-doctor: setup ## Run doctor on each fault, and on healthy hosts that are unusual
	$(LAB_TEST) -tags long -timeout 1h -run '^TestDoctor' ./test/e2e

captures: setup ## Record what doctor's unit tests replay, on the oldest and the newest Kubernetes
	for version in $(sort $(firstword $(KUBE_VERSIONS)) $(lastword $(KUBE_VERSIONS))); do \
		LAB_KUBE_VERSION=$$version $(LAB_TEST) -tags long -timeout 1h -run '^TestDoctorOn(BrokenNodes|StuckReports|UnusualHosts)$$/^($(CAPTURED))$$' ./test/e2e -capture $(CURDIR)/internal/doctor/testdata/$${version%.*} || exit; \
	done

test-bottlerocket: setup ## Run every scenario on the stand-in for Bottlerocket, EKS and EKS Anywhere
	$(LAB_TEST) -tags long -timeout 1h -run '^TestBottlerocket' ./test/e2e

test-release: go ## Build the release in two folders, and compare the bytes
	go test -count=1 -tags long -timeout 30m -run '^Test(Release|PlainBuild)' ./test/packaging

test-race: setup ## Make 300 joins, each with a broken CNI config at a random moment
	$(LAB_TEST) -tags long -timeout 2h -run '^TestNoPodIsBoundEarly$$' ./test/e2e

test-model: go ## Check the decision against its model on a million histories
	go test -count=1 -v -timeout 2h -run '^TestDecisionAgreesWithModel$$' ./internal/gate -rapid.checks=1000000

fuzz: go ## Fuzz each parser for FUZZTIME
	scripts/fuzz.sh $(or $(FUZZTIME),30s)

chaos: setup ## Make 300 real joins under seeded faults; SEED=n replays one
	$(LAB_TEST) -tags long -timeout 3h -run '^TestUnderFaults$$/joins' ./test/chaos $(if $(SEED),-seed $(SEED))

bench: setup ## Measure latency, memory and load
	$(LAB_TEST) -tags long -timeout 1h -run '^$$' -bench '$(or $(RUN),Agent|Idle|CNI|Doctor)' -benchtime 1x ./test/bench

fleet: setup ## Run 1,000 loops through an outage, and count the requests of a join
	$(LAB_TEST) -tags long -timeout 1h -run '^TestFleet' ./test/bench

soak: setup ## Watch memory, descriptors and goroutines through 20 minutes of faults
	$(LAB_TEST) -tags long -timeout 1h -run '^TestUnderFaults$$/soak' ./test/chaos

lint: go ## Run gofmt, go vet, golangci-lint, shellcheck and actionlint
	@scripts/setup.sh lint
	@unformatted=$$(gofmt -l bottlerocket cmd internal test tools); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags long ./...
	golangci-lint run
	cd tools/flannel && golangci-lint run
	shellcheck $$(grep -rlE '^#!/(bin/sh|usr/bin/env bash)' .ci packaging scripts test)
	actionlint .github/workflows/*.yaml

clean: ## Remove what was built here; the lab's cache stays
	rm -rf bin dist

help: ## List these
	@sed -nE 's/^([a-z0-9 -]+):.*## /\1\t/p' Makefile | expand -t 22

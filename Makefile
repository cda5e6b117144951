# build, demo and test need only Go. .ci/run shows how to install what the other targets need.

export CGO_ENABLED ?= 0

# Both are empty outside a git checkout, and VERSION is before the first tag. The program's defaults then stand.
git = $(if $(wildcard .git),$(shell git $(1) 2>/dev/null))
VERSION ?= $(call git,describe --tags --match 'v[0-9]*' --dirty)
COMMIT ?= $(call git,rev-parse --short=12 HEAD)
LDFLAGS = -s -w $(if $(VERSION),-X main.version=$(VERSION)) $(if $(COMMIT),-X main.commit=$(COMMIT))

# The linter is pinned here, to keep its dependencies out of go.mod. An installed copy saves compiling it.
GOLANGCI_VERSION = 2.12.2
GOLANGCI ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION))

# Generated files name the version of protoc. The committed ones come from Debian 12's, 3.21.
PROTOC ?= $(firstword $(wildcard /usr/bin/protoc) protoc)

# RACE=yes runs make test under the race detector, which needs a C compiler. Two dependencies are left out of its checks:
# SQLite, which is translated from C and is then slow to compile and many times slower to run, and its C library.
# The driver itself must stay in: it uses sync.Map, and an unchecked copy of that makes the detector see races all over the program.
RACE ?=
RACE_FLAGS = -race -timeout 15m -gcflags='modernc.org/sqlite/lib=-race=false' -gcflags='modernc.org/libc=-race=false'

# A count of inputs for each target. With a duration, Go 1.26 can report its own deadline as a failure.
FUZZTIME ?= 300000x

# BENCH selects benchmarks by a pattern. HUNDRED is the bootstrap address of a running hundred scenario, which saves starting one.
BENCH ?= .
HUNDRED ?=

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Released binaries name no folder of the machine that built them. Empty, dist shares the other targets' compiled packages.
TRIMPATH ?= yes

sources = $(shell find . -name '.?*' -prune -o -name node_modules -prune -o -name '$(1)' -print)

.PHONY: build demo test integration lint generate bench soak fuzz dist clean

# Tests run this target at the same time as each other and as the binary, so it replaces the binary by a rename.
# It starts from a copy of the old one, which Go does not link again if nothing has changed.
build:
	@mkdir -p bin
	@new=bin/.swarmvitals.$$$$; trap 'rm -f $$new' EXIT; cp bin/swarmvitals $$new 2>/dev/null; \
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o $$new ./cmd/swarmvitals && mv -f $$new bin/swarmvitals

demo: build
	bin/swarmvitals demo

# -count=1, because Go's test cache does not know which sources went into a binary that a test starts.
test: build
	$(if $(RACE),CGO_ENABLED=1 GORACE=atexit_sleep_ms=0) go test -count=1 $(if $(RACE),$(RACE_FLAGS)) ./...

integration: build
	go test -count=1 -timeout 22m -tags integration -run '^TestIntegration' \
		$(sort $(dir $(shell grep -l '^func TestIntegration' $(call sources,*_test.go) /dev/null)))

PYTHON_PROGRAMS = $(shell printf '%s\n' $(call sources,*.py) | grep -Ev '/test_[^/]*$$|_test\.py$$')

lint:
	go vet -tags integration ./...
	$(GOLANGCI) run
	ruff check .
	$(if $(PYTHON_PROGRAMS),mypy $(PYTHON_PROGRAMS))

generate:
	go run github.com/a-h/templ/cmd/templ@$$(go list -m -f '{{.Version}}' github.com/a-h/templ) generate
	go build -o bin/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	$(PROTOC) --plugin=bin/protoc-gen-go -I internal/net/wire --go_out=internal/net/wire --go_opt=paths=source_relative internal/net/wire/*.proto
	UPDATE_MANUAL=1 go test -count=1 -p 1 -run '^TestManualHasThe' ./cmd/swarmvitals ./web ./web/internal/metrics

bench: build
	go test -v -timeout 60m -run '^$$' -bench '$(BENCH)' -benchtime 1x ./internal/testing/integration -hundred='$(HUNDRED)'

soak:
	go test -count=1 -v -timeout 60m -run '^TestSoak$$' ./internal/testing/integration -soak

# Go fuzzes one target at a time. By default it may spend a minute shrinking each new input.
fuzz:
	@set -e; for file in $$(grep -l '^func Fuzz' $(call sources,*_test.go)); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$file); do \
			echo "$$target in $$file"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$(dirname $$file); \
		done; \
	done

dist: build
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' TRIMPATH='$(TRIMPATH)' packaging/dist.sh $(PLATFORMS)

clean:
	rm -rf bin dist

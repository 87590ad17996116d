.PHONY: build test verify cross test-collector

build:
	go build -o bin/rondo ./cmd/rondo

test:
	go test ./...

# All that CI does: installs the tools, lints, type-checks, and tests with -race.
verify:
	bash .ci/run

# Type-checks the code for macOS and Windows. CI leaves this out, since it compiles every dependency twice more.
cross:
	GOOS=darwin go vet ./...
	GOOS=windows go vet ./...

# Sends traces through a real OpenTelemetry Collector. CI leaves this out, since building one takes minutes.
test-collector:
	go -C internal/tracing/testdata/collector build -o "$(CURDIR)/bin/otelcol" .
	PATH="$(CURDIR)/bin:$$PATH" go test ./cmd/rondo -tags collector -run RealCollector -count=1

.PHONY: build test verify

build:
	go build -o bin/rondo ./cmd/rondo

test:
	go test ./...

# All that CI does: installs the tools, lints, type-checks, and tests with -race.
verify:
	bash .ci/run

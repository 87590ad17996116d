.PHONY: build test verify cross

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

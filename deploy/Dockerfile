# From the repository's root: docker build -f deploy/Dockerfile -t rondo:local .
# The image holds nothing but rondo. For roles that run programs, copy /rondo into an image that has them.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH VERSION
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /rondo ./cmd/rondo \
    && mkdir -p /empty/data /empty/tmp /empty/work

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty/ /
COPY --from=build /rondo /rondo
USER 65532:65532
ENV RONDO_DATA=/data HOME=/work
WORKDIR /work
EXPOSE 4222 7420
ENTRYPOINT ["/rondo"]
CMD ["serve", "--listen", "0.0.0.0:4222", "--http", "0.0.0.0:7420"]

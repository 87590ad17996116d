package tracing

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10 * time.Second
	firstRetry      = 250 * time.Millisecond
	// maxRefusal is how much of a collector's refusal is quoted.
	maxRefusal = 500
)

// retried has the statuses after which OTLP has a client try again.
var retried = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// An otlpClient posts spans to a collector. OpenTelemetry's own client for HTTP imports gRPC,
// which runs a template, and the linker then keeps every exported method of the whole program.
type otlpClient struct {
	http    *http.Client
	url     *url.URL
	header  http.Header
	timeout time.Duration // for a batch, over all tries
	json    bool
	gzip    bool

	log     *slog.Logger
	failing atomic.Bool
}

// otlpSetting returns the exporter's variable for traces, or else the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(env("EXPORTER_OTLP_TRACES_"+name), env("EXPORTER_OTLP_"+name))
}

// newOTLPClient reads the OTEL_EXPORTER_OTLP_* variables. Its errors quote no value that may be a secret.
func newOTLPClient(log *slog.Logger) (_ *otlpClient, err error) {
	c := &otlpClient{log: log, timeout: defaultTimeout, gzip: strings.EqualFold(otlpSetting("COMPRESSION"), "gzip")}
	protocol := strings.ToLower(otlpSetting("PROTOCOL"))
	if protocol == "grpc" {
		return nil, errors.New("they cannot be sent over gRPC; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, " +
			"and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP address, such as " + defaultEndpoint + "/v1/traces")
	}
	c.url, err = url.Parse(cmp.Or(otlpSetting("ENDPOINT"), defaultEndpoint))
	if err != nil || c.url.Host == "" || c.url.Scheme != "http" && c.url.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT or OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is not an http or https URL, such as " + defaultEndpoint)
	}
	if env("EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		c.url.Path = strings.TrimSuffix(c.url.Path, "/") + "/v1/traces"
	}
	if ms, err := strconv.ParseUint(otlpSetting("TIMEOUT"), 10, 31); err == nil && ms > 0 {
		c.timeout = time.Duration(ms) * time.Millisecond
	}
	if c.header, err = parseHeaders(otlpSetting("HEADERS")); err != nil {
		return nil, err
	}
	c.header.Set("Content-Type", "application/x-protobuf")
	if c.json = protocol == "http/json"; c.json {
		c.header.Set("Content-Type", "application/json")
	}
	if c.gzip {
		c.header.Set("Content-Encoding", "gzip")
	}
	config, err := tlsConfig()
	c.http = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		// A redirect would take the headers, which hold keys, to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, err
}

func parseHeaders(list string) (http.Header, error) {
	header := http.Header{"User-Agent": {"rondo"}}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS is not a list such as name=value,other=percent%20encoded")
		}
		header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return header, nil
}

func tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if path := otlpSetting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %s holds no certificate in PEM", path)
		}
	}
	if cert, key := otlpSetting("CLIENT_CERTIFICATE"), otlpSetting("CLIENT_KEY"); cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (*otlpClient) Start(context.Context) error { return nil }

func (c *otlpClient) Stop(context.Context) error {
	c.http.CloseIdleConnections()
	return nil
}

// UploadTraces logs the first of a series of failures, and returns none, since the SDK would print each.
func (c *otlpClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := c.encode(spans)
	if err == nil {
		err = c.post(ctx, body)
	}
	if !c.failing.Swap(err != nil) && err != nil {
		c.log.Warn("cannot send traces; check OTEL_EXPORTER_OTLP_ENDPOINT", "error", err)
	}
	return nil
}

func (c *otlpClient) encode(spans []*tracepb.ResourceSpans) ([]byte, error) {
	marshal := proto.Marshal
	if c.json {
		spellIDsInHex(spans)
		marshal = protojson.MarshalOptions{UseEnumNumbers: true}.Marshal
	}
	// TracesData has the fields of ExportTraceServiceRequest, whose package imports gRPC.
	body, err := marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil || !c.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// spellIDsInHex replaces each ID by the bytes whose base64 is that ID in hexadecimal.
// OTLP's JSON has IDs in hexadecimal, and protojson writes all bytes in base64.
func spellIDsInHex(all []*tracepb.ResourceSpans) {
	spell := func(ids ...*[]byte) {
		for _, id := range ids {
			*id, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(*id)) // Any 16 or 32 digits are valid base64.
		}
	}
	for _, resource := range all {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				spell(&span.TraceId, &span.SpanId, &span.ParentSpanId)
				for _, link := range span.GetLinks() {
					spell(&link.TraceId, &link.SpanId)
				}
			}
		}
	}
}

// post tries again for as long as the collector says that it is busy, and the timeout allows.
func (c *otlpClient) post(ctx context.Context, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	for wait := firstRetry; ; wait *= 2 {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = c.header
		response, err := c.http.Do(request)
		if err != nil {
			return err
		}
		answer, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // The status says enough.
		if _ = response.Body.Close(); response.StatusCode/100 == 2 {
			return nil
		}
		refusal := fmt.Errorf("%s answered %s: %q", c.url.Redacted(), response.Status, answer)
		if !slices.Contains(retried, response.StatusCode) {
			return refusal
		}
		asked, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		select {
		case <-ctx.Done():
			return refusal
		case <-time.After(max(wait, time.Duration(asked)*time.Second)):
		}
	}
}

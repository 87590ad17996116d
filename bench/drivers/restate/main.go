// The driver for Restate. It takes the URLs of the server's ingress and admin APIs.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/ingress"
	"github.com/restatedev/sdk-go/server"

	"github.com/rondo/rondo/bench/internal/load"
)

type job struct {
	Text   string
	Rounds int
	Inline bool
}

func thread(ctx restate.Context, j job) (text string, err error) {
	text = j.Text
	for round := 0; round < j.Rounds && err == nil; round++ {
		if j.Inline {
			text, err = restate.Run(ctx, func(restate.RunContext) (string, error) { return load.Step(text), nil })
		} else {
			text, err = restate.Service[string](ctx, "Role", "step").Request(text)
		}
	}
	return text, err
}

func step(_ restate.Context, text string) (string, error) { return load.Step(text), nil }

func main() {
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ingressURL, adminURL string) error {
	handler, err := server.NewRestate().WithLogger(slog.DiscardHandler, true).
		Bind(restate.NewService("Thread").Handler("run", restate.NewServiceHandler(thread))).
		Bind(restate.NewService("Role").Handler("step", restate.NewServiceHandler(step))).
		Handler()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	var h2 http.Protocols
	h2.SetUnencryptedHTTP2(true)
	go func() { log.Fatal((&http.Server{Handler: handler, Protocols: &h2}).Serve(listener)) }()

	resp, err := http.Post(adminURL+"/deployments", "application/json", strings.NewReader(fmt.Sprintf(`{"uri": "http://%s"}`, listener.Addr())))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= 300 {
		why, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("cannot register the services: %s", why)
	}
	client := ingress.NewClient(ingressURL, ingress.WithHttpClient(&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}))
	return load.Drive(context.Background(), func(ctx context.Context, text string, o load.Order) (string, error) {
		return ingress.Service[job, string](client, "Thread", "run").Request(ctx, job{text, o.Rounds, o.Inline})
	})
}

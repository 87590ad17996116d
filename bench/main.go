// Bench measures Rondo beside other engines, and as its work grows. Run it from the
// repository's root, on Linux:
//
//	go -C bench run . CASE [--json]
//
// The method and the figures are in docs/performance.md.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// A bench is one invocation: its flags, and the report that it fills.
type bench struct {
	ctx     context.Context
	self    string // this program, for its parts
	program string // the rondo command
	runs    int
	threads int
	seconds float64
	report
}

type benchCase struct {
	name, about string
	run         func(*bench) error
}

var cases = []benchCase{
	{"floor", "beside a bare JetStream ping-pong, both with lazy sync", (*bench).floor},
	{"layout", "beside that ping-pong with a log, claims, and a subject for each message", (*bench).layout},
	{"restate", "beside Restate's service calls; needs npm", (*bench).restate},
	{"restate64", "the same, with 64 threads at once on both sides", (*bench).restate64},
	{"cluster", "three NATS servers that sync each write, beside three Restate nodes", (*bench).restateCluster},
	{"dbos", "beside DBOS's queues; needs PostgreSQL", (*bench).dbos},
	{"temporal", "beside Temporal's development server; needs micromamba or conda", (*bench).temporal},
	{"langgraph", "beside LangGraph on SQLite; needs Python 3.11", (*bench).langgraph},
	{"rounds", "threads of 200 and 2,000 rounds", (*bench).rounds},
	{"inflight", "1,000 and 10,000 threads in flight", (*bench).inFlight},
	{"stored", "up to 100,000 finished threads: speed, memory, start-up, the first page", (*bench).stored},
	{"finding", "ls --where, stats and search on 100,000 finished threads, beside a plain ls", (*bench).finding},
	{"fanout", "a script's parallel of 100 and 1,000 agents, and its resume", (*bench).fanOut},
	{"each", "a workflow file's each of 1,000 and 10,000 items", (*bench).items},
	{"fairness", "three calls in a row, alone and beside a thread with 500, with and without a limit", (*bench).fairness},
	{"waiting", "20 and 200 scripts that wait for their agents", (*bench).waiting},
	{"asleep", "the memory that 300 scripts add while they sleep on a timer", (*bench).asleep},
	{"idle", "the memory of 100,000 threads that wait for a person, or for a timer", (*bench).idle},
	{"content", "results of 1 kB to 1 MB", (*bench).content},
	{"prompts", "the bytes that an agent is sent over 10 to 40 rounds: the chain, sees and session", (*bench).prompts},
	{"workspace", "a step and a new thread on a repository of 20,000 files, beside git's own commands", (*bench).workspace},
	{"replicas", "one NATS server and a cluster of three", (*bench).replicas},
	{"workers", "1 and 16 worker processes, with roles that take 100 ms", (*bench).workers},
	{"webhooks", "500 signed deliveries, each of which starts a thread that sends a notice", (*bench).webhooks},
	{"replay", "rondo replay --all of 10,000 threads", (*bench).replay},
	{"python", "the Python SDK beside a bare loop", (*bench).python},
	{"typescript", "the TypeScript SDK beside a bare loop", (*bench).typescript},
}

// parts are the processes that this program starts itself as.
var parts = map[string]func(context.Context, []string) error{
	"rondo-driver": driveRondo, "slow-worker": workSlowly, "nats-server": serveNATS, "stand-in": standIn,
	"floor-driver": pingPong{}.drive, "floor-server": pingPong{}.serve,
	"layout-driver": pingPong{logged: true}.drive, "layout-server": pingPong{logged: true}.serve,
}

func main() {
	log.SetFlags(0)
	var err error
	if len(os.Args) > 2 && parts[os.Args[1]] != nil {
		err = parts[os.Args[1]](context.Background(), os.Args[2:])
	} else {
		err = run()
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	b := new(bench)
	asJSON := flag.Bool("json", false, "print one JSON object")
	flag.IntVar(&b.runs, "runs", 3, "how often to measure each side")
	flag.Float64Var(&b.seconds, "seconds", 3, "how long a run keeps starting threads")
	flag.IntVar(&b.threads, "threads", 100_000, "how many threads the finding and idle cases store")
	flag.StringVar(&b.program, "rondo", "", "the absolute `path` of the rondo command to measure (default: build it)")
	flag.Usage = printUsage
	flag.Parse()
	b.Case = flag.Arg(0)
	_ = flag.CommandLine.Parse(flag.Args()[min(flag.NArg(), 1):]) // Flags may follow the case. It exits on an error.
	at := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == b.Case })
	if at < 0 || flag.NArg() > 0 || b.runs < 1 || b.seconds <= 0 {
		printUsage()
		return errors.New("name one case, and give --runs and --seconds above zero")
	}
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithTimeout(ctx, time.Duration(b.runs+1)*orderTime) // So that a case that hangs fails.
	defer cancel()
	if b.self, err = os.Executable(); err == nil && b.program == "" {
		b.program, err = b.build("..", "./cmd/rondo")
	}
	if err == nil {
		err = cases[at].run(b)
	}
	switch {
	case err != nil:
		return err
	case *asJSON:
		return json.NewEncoder(os.Stdout).Encode(b.report)
	}
	return b.print(os.Stdout)
}

func printUsage() {
	fmt.Fprint(os.Stderr, "Usage: go -C bench run . CASE [flags]\n\n")
	for _, c := range cases {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", c.name, c.about)
	}
	fmt.Fprintln(os.Stderr)
	flag.PrintDefaults()
}

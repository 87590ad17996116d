package httpapi

import (
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
)

// A route is one call of the API, with the right that a token needs for it. The call's
// context carries the token's name, which the client records with each act. The OpenAPI
// description is made from the routes, and has name as the operation's ID.
type route struct {
	method, path  string
	needs         client.Right
	name, summary string
	call          call
}

func (s *server) routes() []route {
	const (
		read, answer, operate = client.CanRead, client.CanAnswer, client.CanOperate
		thread                = "/api/threads/{id}"
	)
	var (
		limit  = parameter{"limit", "integer", "How many to give: 50 by default, and at most 1,000"}
		at     = parameter{"at", "integer", "The round as of which to give it"}
		last   = parameter{"last", "integer", "Leave out all messages but this many at the end"}
		filter = []parameter{
			{"status", "string", "Only threads in this status; waiting gives all that have an open question"},
			{"workflow", "string", "A workflow's whole name"},
			{"match", "string", "A part of a workflow's name, in any letter case"},
			{"search", "string", "Text to find in the threads; each hit has an excerpt"},
			{"since", "string", "An age such as 7d, or a date"},
			{"where", "string", "A condition in CEL"},
			{"before", "string", "The next of the page before"},
			limit,
		}
	)
	return []route{
		{"GET", "/api/me", read, "getIdentity", "Whose token this is, and its right", gives(me)},
		{"GET", "/api/openapi.json", read, "getDescription", "This description", gives(s.openAPI)},

		{"GET", "/api/threads", read, "listThreads", "A page of threads, newest first", gives(s.list).takes(filter...)},
		{"GET", "/api/events", read, "followThreads", "A page of threads, whenever it differs", streams(s.listEvents, events{"threads": listing{}}).takes(filter...)},
		{"GET", "/api/inbox", read, "getInbox", "The threads that need a person", gives(s.getInbox).takes(limit)},
		{"GET", "/api/inbox/events", read, "followInbox", "The inbox, whenever it differs", streams(s.inboxEvents, events{"inbox": inbox{}}).takes(limit)},
		{"GET", "/api/workflows", read, "listWorkflows", "The registered workflows", lists(s.client.Workflows)},
		{"GET", "/api/workflows/{name}", read, "getWorkflow", "A registered workflow", gives(s.workflow)},
		{"GET", "/api/stats", read, "getStats", "Results, time and cost by role, and the routes taken", gives(s.stats).takes(filter...)},
		{"GET", "/api/backtests", read, "listBacktests", "The reports of backtests, without their results", gives(s.backtests).
			takes(parameter{"workflow", "string", "A workflow's whole name"})},
		{"GET", "/api/backtests/{backtest}", read, "getBacktest", "A backtest's report", gives(s.backtest)},
		{"POST", "/api/backtests", operate, "startBacktest", "Have the workers run a role's past steps again; safe to retry", withBody(s.startBacktest)},
		{"GET", "/api/services", read, "getServices", "The moderators, workers and queues", lists(s.client.Services)},
		{"GET", "/api/pools", read, "listPools", "The pools", lists(s.client.Pools)},
		{"POST", "/api/pools/{name}", operate, "setLimit", "Set a pool's limit, or with 0 remove it", withBody(s.setLimit)},
		{"POST", "/api/markdown", read, "renderMarkdown", "Turn Markdown into HTML, as the page does", withBody(markdown)},

		{"GET", thread, read, "getThread", "A thread", gives(s.thread).either(client.Thread{}, update{}).
			takes(at, parameter{"brief", "boolean", "Give it as the snapshot of a stream"}, last)},
		{"GET", thread + "/events", read, "followThread", "A thread, and then each change to it",
			streams(s.threadEvents, events{"snapshot": update{}, "change": update{}, "end": client.Summary{}, "gone": errorBody{}}).
				takes(parameter{"until", "string", "With stopped, end at any status but running"}, last)},
		{"GET", thread + "/result", read, "getResult", "A completed thread's result", gives(s.result)},
		{"GET", thread + "/source", read, "getSource", "The pinned workflow file or script", downloads(plainText, s.source)},
		{"GET", thread + "/messages", read, "listMessages", "A part of the chain, with long texts cut", gives(s.messages).
			takes(parameter{"from", "integer", "The index of the first"}, limit)},
		{"GET", thread + "/messages/{n}", read, "getMessage", "A whole message; 0 is the prompt", gives(s.message)},
		{"GET", thread + "/steps/{n}", read, "getStep", "A step, with what it was given and its attempts", gives(s.step)},
		{"GET", thread + "/steps/{n}/transcript", read, "getTranscript", "A page of a step's transcript", gives(s.transcript).
			takes(parameter{"from", "string", "The next of the page before"})},
		{"GET", thread + "/changes", read, "getChanges", "A diff of the thread's files", downloads(plainText, s.changes).
			takes(at, parameter{"step", "integer", "Only what this step changed"}, parameter{"attempt", "integer", "Only this attempt of the step"},
				parameter{"stat", "boolean", "Give counts of lines in place of the diff"})},
		{"GET", thread + "/graph", read, "getGraph", "The workflow's routes", gives(s.graph)},
		{"GET", thread + "/effects", read, "listEffects", "The finished steps with effects that a fork would not keep", gives(s.effects).
			takes(parameter{"at", "integer", "How many results the fork would keep"})},
		{"GET", thread + "/export", read, "exportThread", "The thread as a file to import", downloads(jsonLines, s.export)},

		{"POST", thread + "/answer", answer, "answer", "Answer a question; safe to retry with a step", withBody(onThread(s, runner.Runner.Answer))},
		{"POST", thread + "/send", answer, "send", "Send an event; safe to retry with a key", withBody(onThread(s, runner.Runner.Send))},

		{"POST", "/api/threads", operate, "start", "Start a workflow, a file or a script; safe to retry with a key", withBody(s.start).creates()},
		{"POST", "/api/import", operate, "importThread", "Import an export", gives(s.importThread).uploads(jsonLines).creates()},
		{"POST", thread + "/cancel", operate, "cancel", "Cancel a thread", withBody(s.cancel)},
		{"POST", thread + "/steps/{n}/cancel", operate, "cancelStep", "Cancel one step", gives(s.cancelStep)},
		{"POST", thread + "/resume", operate, "resume", "Go on with a thread that has stopped", withBody(s.resume)},
		{"POST", thread + "/tell", operate, "tell", "Give the thread's next steps a note", withBody(s.tell)},
		{"POST", thread + "/fork", operate, "fork", "Start a thread from this one's results; safe to retry with a key", withBody(s.fork).creates()},
	}
}

package httpapi

import "github.com/rondo/rondo/client"

// A route is one call of the API, with the right that a token needs for it. The call's
// context carries the token's name, which the client records with each act.
type route struct {
	method, path string
	needs        client.Right
	call         call
}

func (s *server) routes() []route {
	const (
		read, answer, operate = client.CanRead, client.CanAnswer, client.CanOperate
		thread                = "/api/threads/{id}"
	)
	return []route{
		{"GET", "/api/me", read, me},

		{"GET", "/api/threads", read, s.list},
		{"GET", "/api/events", read, s.listEvents},
		{"GET", "/api/inbox", read, s.getInbox},
		{"GET", "/api/inbox/events", read, s.inboxEvents},
		{"GET", "/api/workflows", read, s.workflows},
		{"GET", "/api/workflows/{name}", read, s.workflow},
		{"GET", "/api/stats", read, s.stats},
		{"GET", "/api/backtests", read, s.backtests},
		{"GET", "/api/backtests/{backtest}", read, s.backtest},
		{"GET", "/api/services", read, s.services},
		{"GET", "/api/pools", read, s.pools},
		{"POST", "/api/pools/{name}", operate, withBody(s.setLimit)},
		{"POST", "/api/markdown", read, withBody(markdown)},

		{"GET", thread, read, s.thread},
		{"GET", thread + "/events", read, s.threadEvents},
		{"GET", thread + "/result", read, s.result},
		{"GET", thread + "/source", read, s.source},
		{"GET", thread + "/messages", read, s.messages},
		{"GET", thread + "/messages/{n}", read, s.message},
		{"GET", thread + "/steps/{n}", read, s.step},
		{"GET", thread + "/steps/{n}/transcript", read, s.transcript},
		{"GET", thread + "/changes", read, s.changes},
		{"GET", thread + "/graph", read, s.graph},
		{"GET", thread + "/export", read, s.export},

		{"POST", thread + "/answer", answer, withBody(s.answer)},
		{"POST", thread + "/send", answer, withBody(s.send)},

		{"POST", "/api/threads", operate, withBody(s.start)},
		{"POST", "/api/import", operate, s.importThread},
		{"POST", thread + "/cancel", operate, withBody(s.cancel)},
		{"POST", thread + "/steps/{n}/cancel", operate, s.cancelStep},
		{"POST", thread + "/resume", operate, withBody(s.resume)},
		{"POST", thread + "/tell", operate, withBody(s.tell)},
		{"POST", thread + "/fork", operate, withBody(s.fork)},
	}
}

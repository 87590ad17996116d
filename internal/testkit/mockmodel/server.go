// Package mockmodel is a model server for tests. It speaks Anthropic's Messages,
// OpenAI's Chat Completions and Responses, and Gemini's API, on loopback. With
// [Isolate] and [Server.Configure], real coding agents can be run against it.
package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// What every reply uses, and the key that [Server.Configure] hands out.
const (
	InputTokens  = 11
	OutputTokens = 7
	Key          = "dummy-key-0123456789abcdef"
)

// An API is a provider's protocol.
type API string

// The protocols that a Server speaks.
const (
	Messages  API = "messages"
	Chat      API = "chat"
	Responses API = "responses"
	Gemini    API = "gemini"
)

// A Request is a request for a reply, as the server got it.
type Request struct {
	API    API
	Model  string
	Header http.Header
	Body   string
}

// Get returns a part of the body, by a gjson path.
func (r Request) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Says reports whether one of the body's strings contains s.
func (r Request) Says(s string) bool { return says(gjson.Parse(r.Body), s) }

func says(value gjson.Result, s string) (found bool) {
	if value.Type != gjson.JSON {
		return strings.Contains(value.Str, s)
	}
	value.ForEach(func(_, part gjson.Result) bool {
		found = says(part, s)
		return !found
	})
	return found
}

// Tools returns the names of the tools that the model was offered.
func (r Request) Tools() (names []string) {
	for _, path := range []string{"tools.#.name", "tools.#.function.name", "tools.0.functionDeclarations.#.name"} {
		for _, name := range r.Get(path).Array() {
			names = append(names, name.Str)
		}
	}
	return names
}

// An End is a way for a reply to go wrong after it has begun.
type End int

// The zero End is a reply that finishes.
const (
	CutOff     End = iota + 1 // It reaches the limit on output tokens.
	Refused                   // The model or a filter declines.
	BreaksOff                 // The connection drops.
	StopsShort                // The stream closes properly, but before its last events.
	Overloads                 // The stream carries an overload error.
	Hangs                     // Nothing more comes until the client leaves.
)

// A Reply is what the model does.
type Reply struct {
	Text string
	// Tool names a tool to call, with Args as JSON text.
	Tool, Args string
	// Namespace is that of an MCP server's tool, for Responses.
	Namespace string
	End       End

	// Status, if set, makes the reply the provider's documented error for it, or
	// Body if that is set too. As at some providers, a 401 repeats the key.
	Status int
	Body   string
	Header http.Header
	// NoCredit makes the reply the provider's error for an empty account.
	NoCredit bool

	// Plain answers with one JSON object even if a stream was asked for, and
	// NoUsage leaves usage out. Both are for Chat.
	Plain, NoUsage bool
}

// Script gives the replies in order, and then the last one for ever.
func Script(replies ...Reply) func(Request) Reply {
	var mu sync.Mutex
	return func(Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	}
}

// A Server is a running mock.
type Server struct {
	// URL has no path. OpenAI's clients want "/v1" after it.
	URL string

	answer   func(Request) Reply
	mu       sync.Mutex
	requests []Request
	open     int
}

// Start serves until the test ends. It may call answer concurrently.
func Start(t testing.TB, answer func(Request) Reply) *Server {
	s := &Server{answer: answer}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Open counts the requests that are still being answered.
func (s *Server) Open() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := Request{Header: r.Header, Body: string(body), Model: gjson.GetBytes(body, "model").Str}
	var speak func(*stream, Reply)
	switch path := r.URL.Path; {
	case path == "/v1/messages":
		req.API, speak = Messages, speakMessages
	case path == "/v1/chat/completions":
		req.API, speak = Chat, speakChat
	case path == "/v1/responses" && r.Method == http.MethodPost:
		req.API, speak = Responses, speakResponses
	case strings.HasSuffix(path, ":streamGenerateContent"):
		req.API, speak = Gemini, speakGemini
		req.Model = strings.TrimSuffix(path[strings.LastIndex(path, "/")+1:], ":streamGenerateContent")
	default:
		http.NotFound(w, r)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, req)
	s.open++
	id := len(s.requests)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open--
	}()

	reply := s.answer(req)
	if reply.Status != 0 || reply.NoCredit {
		fail(w, req, reply)
		return
	}
	speak(&stream{w: w, left: r.Context().Done(), req: req, id: fmt.Sprint("mock_", id)}, reply)
}

type object = map[string]any

type stream struct {
	w    http.ResponseWriter
	left <-chan struct{}
	req  Request
	id   string
}

// send writes an event, which is named after its type if it has one.
func (s *stream) send(event object) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	if name, ok := event["type"]; ok {
		_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	}
	data, err := json.Marshal(event)
	if err != nil {
		panic(err)
	}
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

// interrupted plays an End that comes in mid-stream, and reports whether it did.
func (s *stream) interrupted(end End, overload object) bool {
	switch end {
	case BreaksOff:
		panic(http.ErrAbortHandler)
	case Hangs:
		<-s.left
	case Overloads:
		s.send(overload)
	case StopsShort:
	default:
		return false
	}
	return true
}

// halves splits text as a stream does, with no regard for words.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

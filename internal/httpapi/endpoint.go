package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// maxBody leaves room for the largest content with its JSON escapes.
const maxBody = 2 * schemas.MaxContent

// A request is one to the API, with the thread's whole ID and the number that its
// path names.
type request struct {
	*http.Request
	w  http.ResponseWriter
	id string
	n  int
}

// endpoint serves the routes of one path.
func (s *server) endpoint(routes []route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := s.dispatch(&request{Request: r, w: w}, routes)
		status := http.StatusOK
		if o, acted := value.(*outcome); acted && o != nil {
			s.acted.ring()
			if o.created {
				status = http.StatusCreated
				w.Header().Set("Location", "/api/threads/"+o.ID)
			}
		}
		if err == nil && value != nil {
			err = writeJSON(w, status, value)
		}
		if err != nil {
			writeError(w, s.report(r, err), err.Error())
		}
	}
}

func (s *server) dispatch(r *request, routes []route) (_ any, err error) {
	i := slices.IndexFunc(routes, func(route route) bool { return route.method == r.Method })
	if i < 0 {
		var allowed []string
		for _, route := range routes {
			allowed = append(allowed, route.method)
		}
		r.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return nil, problem(http.StatusMethodNotAllowed, "%.200s takes %s", r.URL.Path, strings.Join(allowed, " or "))
	}
	if who := callerOf(r.Request); !who.Can.Includes(routes[i].needs) {
		return nil, problem(http.StatusForbidden, "the token %q may only %s, and this needs the right to %s; "+
			"make such a token with: rondo token add NAME --can %[3]s", who.Name, who.Can, routes[i].needs)
	}
	if ref := r.PathValue("id"); ref != "" {
		r.id, err = s.client.Resolve(r.Context(), ref)
	}
	if n := r.PathValue("n"); n != "" && err == nil {
		r.n, err = number("a step or a message", n)
	}
	if err != nil {
		return nil, err
	}
	return routes[i].call.run(r)
}

type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return e.message }

func problem(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

func badInput(format string, args ...any) error {
	return problem(http.StatusBadRequest, format, args...)
}

func statusOf(err error) int {
	if known, ok := errors.AsType[*statusError](err); ok {
		return known.status
	}
	switch {
	case errors.Is(err, client.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, client.ErrRunning):
		return http.StatusConflict
	case errors.Is(err, client.ErrRefused):
		return http.StatusBadRequest
	case errors.Is(err, bus.ErrUnavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, bus.ErrFull):
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}

// report logs an error unless it is the caller's, and returns its status.
func (s *server) report(r *http.Request, err error) int {
	status := statusOf(err)
	if status >= http.StatusInternalServerError && r.Context().Err() == nil {
		s.log.Warn("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	return status
}

type errorBody struct {
	Error string `json:"error"`
}

func writeError(w http.ResponseWriter, status int, message string) {
	_ = writeJSON(w, status, errorBody{message}) // A string always encodes.
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // Nobody is left to tell.
	return nil
}

// readJSON decodes a request's body strictly. An empty one stands for {}.
func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	dec := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if err == nil {
		if _, err = dec.Token(); err == nil {
			err = errors.New("more follows the first value")
		}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problem(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxBody>>20)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return badInput("the body's %q cannot be a JSON %.60s; see docs/http-api.md", wrong.Field, wrong.Value)
	} else if ok {
		return badInput("the body must be a JSON object")
	}
	if !errors.Is(err, io.EOF) {
		return badInput("the body is not what this call takes: %.300s; see docs/http-api.md", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// number reads a part of a URL as a whole number that is not negative.
func number(name, given string) (int, error) {
	n, err := strconv.Atoi(given)
	if err != nil || n < 0 {
		return 0, badInput("%s must be a whole number, not %.60q", name, given)
	}
	return n, nil
}

// limit reads how long a page may be.
func (r *request) limit(least int) (int, error) {
	q := r.URL.Query()
	if !q.Has("limit") {
		return defaultPage, nil
	}
	n, err := number("limit", q.Get("limit"))
	if err != nil || n < least || n > maxPage {
		return 0, badInput("limit must be a whole number from %d to %d, not %.60q", least, maxPage, q.Get("limit"))
	}
	return n, nil
}

// number reads a parameter that may be left out.
func (r *request) number(name string, otherwise int) (int, error) {
	if !r.URL.Query().Has(name) {
		return otherwise, nil
	}
	return number(name, r.URL.Query().Get(name))
}

// optional is number for a parameter with no default.
func (r *request) optional(name string) (*int, error) {
	if n, err := r.number(name, -1); n >= 0 {
		return &n, err
	}
	return nil, nil
}

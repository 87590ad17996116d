package httpapi

import (
	"bytes"
	"context"
	"io"
	"reflect"
)

// The media types of the API.
const (
	jsonType    = "application/json"
	jsonLines   = "application/jsonl"
	plainText   = "text/plain; charset=utf-8"
	eventStream = "text/event-stream"
)

// A call is a route's handler, with what its types say for the OpenAPI description.
type call struct {
	// run returns what to answer as JSON, or nil if it has answered by itself.
	run func(*request) (any, error)

	query []parameter
	// body is the type of a JSON body, and upload the media type of any other.
	body   reflect.Type
	upload string

	media string
	// answers are the types that a JSON answer may have, and events those of a stream.
	answers []reflect.Type
	events  events
	created bool
}

// events has a value of each event's type, by the event's name.
type events map[string]any

// A parameter is one of a URL. Kind is a type of JSON Schema.
type parameter struct{ name, kind, description string }

// gives makes a call of a function that answers with JSON.
func gives[Out any](answer func(*request) (Out, error)) call {
	return call{
		run:   func(r *request) (any, error) { return answer(r) },
		media: jsonType, answers: []reflect.Type{reflect.TypeFor[Out]()},
	}
}

// lists is gives for a function that needs nothing of the request.
func lists[Out any](answer func(context.Context) (Out, error)) call {
	return gives(func(r *request) (Out, error) { return answer(r.Context()) })
}

// withBody is gives for a function that takes the request's body.
func withBody[In, Out any](answer func(*request, In) (Out, error)) call {
	c := gives(func(r *request) (none Out, _ error) {
		var body In
		if err := readJSON(r.w, r.Request, &body); err != nil {
			return none, err
		}
		return answer(r, body)
	})
	c.body = reflect.TypeFor[In]()
	return c
}

// downloads makes a call of a function that writes its answer. That is gathered first, so that
// a failure half-way is an error, and not a short file.
func downloads(media string, write func(*request, io.Writer) error) call {
	return call{media: media, run: func(r *request) (any, error) {
		var whole bytes.Buffer
		if err := write(r, &whole); err != nil {
			return nil, err
		}
		r.w.Header().Set("Content-Type", media)
		_, _ = whole.WriteTo(r.w) // Nobody is left to tell.
		return nil, nil
	}}
}

func streams(answer func(*request) error, sent events) call {
	return call{run: func(r *request) (any, error) { return nil, answer(r) }, media: eventStream, events: sent}
}

func (c call) takes(query ...parameter) call {
	c.query = append(c.query, query...)
	return c
}

func (c call) uploads(media string) call {
	c.upload = media
	return c
}

// creates marks a call that answers with 201.
func (c call) creates() call {
	c.created = true
	return c
}

// either names, by values, the types of an answer that has several.
func (c call) either(values ...any) call {
	c.answers = nil
	for _, v := range values {
		c.answers = append(c.answers, reflect.TypeOf(v))
	}
	return c
}

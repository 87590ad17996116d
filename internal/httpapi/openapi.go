package httpapi

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// An object is one of JSON.
type object = map[string]any

var (
	pathVariable   = regexp.MustCompile(`\{(\w+)\}`)
	pathParameters = map[string]parameter{
		"threads/{id}": {"id", "string", "A thread's ID, or four or more characters of its start or end that fit no other"},
		"steps/{n}":    {"n", "integer", "A step's number, from 1"},
		"messages/{n}": {"n", "integer", "A message's index, from 0"},
	}
)

// openAPI describes the routes in OpenAPI 3.1.
func (s *server) openAPI(*request) (object, error) {
	types := newComponents()
	failure := object{
		"description": "What is wrong, and what to do. After a status of 400 to 413, nothing has changed",
		"content":     content(jsonType, types.of(errorBody{})),
	}
	failures := object{"$ref": "#/components/responses/Error"}
	paths := map[string]object{"/hooks/{name}": {"post": hookOperation(failures)}}
	for _, r := range s.routes() {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = r.operation(types, failures)
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Rondo", "version": "1",
			"description": "Start, follow and steer threads. Times are milliseconds since the Unix epoch. Later releases may add fields to answers.",
		},
		"servers":  []object{{"url": "/"}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         types.schemas,
			"responses":       object{"Error": failure},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}, nil
}

func (r route) operation(types *components, failures object) object {
	status, answer := "200", object{"description": "OK", "content": r.call.content(types)}
	if r.call.created {
		status, answer["description"] = "201", "Created"
	}
	parameters := parametersOf(r.path)
	for _, p := range r.call.query {
		parameters = append(parameters, p.in("query"))
	}
	op := object{
		"operationId": r.name, "summary": r.summary, "description": "Needs a token that may " + string(r.needs) + ".",
		"parameters": parameters, "responses": object{status: answer, "default": failures},
	}
	if r.call.body != nil {
		op["requestBody"] = object{"content": content(jsonType, types.body(r.call.body))}
	} else if r.call.upload != "" {
		op["requestBody"] = object{"required": true, "content": content(r.call.upload, object{"type": "string"})}
	}
	return op
}

// content describes the call's answer. OpenAPI 3.1 has no key for the data of events, so x-events has those.
func (c call) content(types *components) object {
	if c.media == jsonType {
		var answers []object
		for _, t := range c.answers {
			answers = append(answers, types.schema(t))
		}
		if len(answers) > 1 {
			return content(c.media, object{"anyOf": answers})
		}
		return content(c.media, answers[0])
	}
	media := object{"schema": object{"type": "string"}}
	if c.events != nil {
		data := object{}
		for _, name := range slices.Sorted(maps.Keys(c.events)) {
			data[name] = types.of(c.events[name])
		}
		media["x-events"] = data
	}
	return object{c.media: media}
}

func content(media string, schema object) object { return object{media: object{"schema": schema}} }

func parametersOf(path string) []object {
	parameters := []object{}
	for _, variable := range pathVariable.FindAllStringSubmatch(path, -1) {
		p := parameter{name: variable[1], kind: "string"}
		for part, known := range pathParameters {
			if known.name == p.name && strings.Contains(path, part) {
				p = known
			}
		}
		parameters = append(parameters, p.in("path"))
	}
	return parameters
}

func (p parameter) in(place string) object {
	return object{"name": p.name, "in": place, "required": place == "path", "description": p.description, "schema": object{"type": p.kind}}
}

// hookOperation describes what rondo serve mounts beside this handler.
func hookOperation(failures object) object {
	text := object{"type": "string"}
	return object{
		"operationId": "deliver", "summary": "Deliver a webhook to a registered workflow",
		"description": "Needs no token, but the signature of GitHub or of Standard Webhooks.",
		"security":    []object{}, "parameters": parametersOf("/hooks/{name}"),
		"requestBody": object{"required": true, "content": object{
			jsonType:                            object{"schema": object{}},
			"application/x-www-form-urlencoded": object{"schema": object{"type": "object", "properties": object{"payload": text}}},
		}},
		"responses": object{"default": failures, "200": object{
			"description": "The thread's ID, or why none was started",
			"content":     content(jsonType, object{"type": "object", "properties": object{"id": text, "skipped": text}}),
		}},
	}
}

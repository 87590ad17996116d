package mockmodel

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
)

const overloaded = "The model is overloaded. Please try again later."

// A problem is one status in each provider's terms.
type problem struct{ anthropic, openAIType, openAICode, gemini, message string }

var problems = map[int]problem{
	400: {"invalid_request_error", "invalid_request_error", "invalid_value", "INVALID_ARGUMENT", "The request is malformed."},
	401: {"authentication_error", "invalid_request_error", "invalid_api_key", "UNAUTHENTICATED", "Incorrect API key provided: KEY."},
	403: {"permission_error", "invalid_request_error", "unsupported_country_region_territory", "PERMISSION_DENIED", "The request is not allowed."},
	404: {"not_found_error", "invalid_request_error", "model_not_found", "NOT_FOUND", "The model MODEL does not exist."},
	429: {"rate_limit_error", "requests", "rate_limit_exceeded", "RESOURCE_EXHAUSTED", "Rate limit reached on requests per minute."},
	500: {"api_error", "server_error", "", "INTERNAL", "Internal server error."},
	503: {"api_error", "server_error", "", "UNAVAILABLE", overloaded},
	529: {"overloaded_error", "server_error", "", "UNAVAILABLE", "Overloaded"},
}

func fail(w http.ResponseWriter, req Request, r Reply) {
	status, p := r.Status, problems[r.Status]
	switch {
	case r.NoCredit && req.API == Messages:
		status, p = 400, problem{anthropic: "invalid_request_error", message: "Your credit balance is too low to access the Anthropic API."}
	case r.NoCredit:
		status, p = 429, problem{"", "insufficient_quota", "insufficient_quota", "RESOURCE_EXHAUSTED",
			"You exceeded your current quota, please check your plan and billing details."}
	}
	key := cmp.Or(req.Header.Get("X-Api-Key"), req.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	message := strings.NewReplacer("KEY", key, "MODEL", req.Model).Replace(cmp.Or(p.message, http.StatusText(status)))

	body := openAIError(p.openAIType, p.openAICode, message)
	switch {
	case req.API == Messages:
		body = messagesError(cmp.Or(p.anthropic, "api_error"), message)
	case req.API == Gemini && r.NoCredit:
		body = geminiError(status, p.gemini, message, object{
			"@type":      "type.googleapis.com/google.rpc.QuotaFailure",
			"violations": []object{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}},
		})
	case req.API == Gemini:
		body = geminiError(status, p.gemini, message)
	}
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(status)
	if r.Body != "" {
		_, _ = io.WriteString(w, r.Body)
		return
	}
	_ = json.NewEncoder(w).Encode(body)
}

func messagesError(kind, message string) object {
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

func openAIError(kind, code, message string) object {
	return object{"error": object{"type": kind, "code": code, "message": message, "param": nil}}
}

func geminiError(code int, status, message string, details ...object) object {
	return object{"error": object{"code": code, "status": status, "message": message, "details": append([]object{}, details...)}}
}

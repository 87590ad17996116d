package unattended

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// HookPattern is where Hook is to be mounted.
const HookPattern = "/hooks/{name...}"

// A protocol is how one kind of sender marks its deliveries.
type protocol struct {
	idHeader, signatureHeader, eventHeader string
	// verify returns errUnsigned, or an error of this server's own.
	verify func(secret file.Setting, header http.Header, body []byte) error
}

var protocols = map[string]protocol{
	file.WebhookGitHub:   {"X-GitHub-Delivery", gitHubSignature, "X-GitHub-Event", verifyGitHub},
	file.WebhookStandard: {webhooks.HeaderWebhookID, webhooks.HeaderWebhookSignature, "", verifyStandard},
}

const gitHubSignature = "X-Hub-Signature-256"

// A refusal is an error that the sender is told.
type refusal struct {
	status int
	why    string
}

func (r *refusal) Error() string { return r.why }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var errUnsigned = refuse(http.StatusUnauthorized, "the signature is missing, wrong or too old; give the sender the secret that the workflow's trigger names")

func verifyGitHub(secret file.Setting, header http.Header, body []byte) error {
	key, err := valueOf(secret)
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	if !hmac.Equal([]byte(header.Get(gitHubSignature)), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
		return errUnsigned
	}
	return nil
}

func verifyStandard(secret file.Setting, header http.Header, body []byte) error {
	signer, err := signerOf(secret)
	if err == nil && signer.Verify(body, header) != nil {
		return errUnsigned
	}
	return err
}

// A hookAnswer is the body of every answer to a delivery.
type hookAnswer struct {
	ID      string `json:"id,omitempty"`
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Hook takes one delivery of a webhook. Its signature stands in for a token.
func (s *Service) Hook(w http.ResponseWriter, r *http.Request) {
	answer, err := s.deliver(w, r)
	status := http.StatusOK
	if refused, ok := errors.AsType[*refusal](err); ok {
		status, answer = refused.status, hookAnswer{Error: refused.why}
	} else if err != nil {
		s.warn(r.Context(), "cannot take a webhook's delivery", "", err)
		status, answer = http.StatusServiceUnavailable, hookAnswer{Error: "the delivery cannot be taken now; the log of rondo serve says why"}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // Nobody is left to tell.
}

func (s *Service) deliver(w http.ResponseWriter, r *http.Request) (answer hookAnswer, _ error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return answer, refuse(http.StatusMethodNotAllowed, "a webhook takes POST")
	}
	// GitHub gives up after ten seconds, and does not try again by itself.
	ctx := client.As(context.WithoutCancel(r.Context()), client.ByWebhook)
	h, flow, triggers, err := s.webhooksOf(ctx, r.PathValue("name"))
	if err != nil {
		return answer, err
	}
	body, release, err := s.hooks.read(w, r)
	defer release()
	if err != nil {
		return answer, err
	}
	if triggers, err = signedFor(triggers, r.Header, body); err != nil {
		s.noteFault(ctx, h, triggers, err)
		return answer, err
	}
	if err := s.hooks.admit(w, h.Name, cmp.Or(s.opts.HookRate, defaultHookRate), s.now()); err != nil {
		s.warn(ctx, "a webhook's deliveries are being refused", h.Name, err)
		return answer, err
	}
	trigger, answer, err := s.take(ctx, h, flow, triggers, r.Header, body)
	firing := registry.Firing{At: s.now().UnixMilli(), Thread: answer.ID, Skipped: answer.Skipped}
	if err != nil {
		firing.Error = text.Head(err.Error(), maxReason)
	}
	s.warn(ctx, "cannot record a webhook's last delivery", h.Name, s.registry.Deliveries(h).Update(ctx, trigger.ID, func(last *registry.Firing) (*registry.Firing, error) {
		if last != nil && last.At > firing.At { // Of deliveries that come together, most then need no write.
			return last, nil
		}
		return &firing, nil
	}))
	return answer, err
}

func (s *Service) webhooksOf(ctx context.Context, name string) (h *registry.Head, w client.Workflow, triggers []*file.Trigger, err error) {
	if h, err = s.registry.Get(ctx, name); h != nil {
		w, err = s.registry.Load(ctx, h, h.Current)
	}
	if w.File != nil {
		triggers = slices.DeleteFunc(slices.Clone(w.File.Triggers), func(t *file.Trigger) bool { return t.Webhook == "" })
	}
	if err == nil && len(triggers) == 0 {
		err = refuse(http.StatusNotFound, "no workflow named %.200q is registered with a webhook; see: rondo workflows", name)
	}
	return h, w, triggers, err
}

// signedFor returns the triggers whose secret signed a delivery. If there is none, and some
// secret cannot be read, it returns that trigger with the error.
func signedFor(triggers []*file.Trigger, header http.Header, body []byte) (signed []*file.Trigger, _ error) {
	var unreadable []*file.Trigger
	fault := errUnsigned
	for _, t := range triggers {
		p := protocols[t.Webhook]
		if header.Get(p.signatureHeader) == "" {
			continue
		}
		if err := p.verify(t.Secret, header, body); err == nil {
			signed = append(signed, t)
		} else if !errors.Is(err, errUnsigned) {
			unreadable, fault = []*file.Trigger{t}, err
		}
	}
	if len(signed) == 0 {
		return unreadable, fault
	}
	return signed, nil
}

// noteFault shows in the list of workflows that a secret cannot be read. It writes only
// once, since whoever sent this is not known.
func (s *Service) noteFault(ctx context.Context, h *registry.Head, triggers []*file.Trigger, fault error) {
	for _, t := range triggers {
		_ = s.registry.Deliveries(h).Update(ctx, t.ID, func(last *registry.Firing) (*registry.Firing, error) { // The fault is logged too.
			if last == nil || last.Error != fault.Error() {
				last = &registry.Firing{At: s.now().UnixMilli(), Error: fault.Error()}
			}
			return last, nil
		})
	}
}

// take starts a thread for the first trigger that wants a signed delivery.
func (s *Service) take(ctx context.Context, h *registry.Head, w client.Workflow, triggers []*file.Trigger, header http.Header, body []byte) (t *file.Trigger, answer hookAnswer, err error) {
	t = triggers[0]
	p := protocols[t.Webhook]
	id, event := header.Get(p.idHeader), header.Get(p.eventHeader)
	if event == "ping" { // GitHub sends one when a webhook is made.
		return t, hookAnswer{Skipped: "it was a ping"}, nil
	}
	if id == "" || len(id) > 256 {
		return t, answer, refuse(http.StatusBadRequest, "the header %s must name the delivery, in at most 256 bytes", p.idHeader)
	}
	delivery, err := deliveryOf(header.Get("Content-Type"), event, body)
	if err != nil {
		return t, answer, refuse(http.StatusBadRequest, "%v", err)
	}
	var why string
	for _, t = range triggers {
		if why = t.Skips(delivery); why == "" {
			break
		}
	}
	if why != "" {
		return t, hookAnswer{Skipped: text.Head(why, maxReason)}, nil
	}
	prompt, args, err := t.OnDelivery(delivery)
	if err == nil {
		answer.ID, err = s.client.Start(ctx, w, prompt, client.StartOptions{Key: "webhook:" + id, Args: args, Limits: h.Limits})
		if !errors.Is(err, client.ErrRefused) {
			return t, answer, err
		}
	}
	return t, answer, refuse(http.StatusUnprocessableEntity, "the body does not fit the workflow: %s", text.Head(err.Error(), 2000))
}

// deliveryOf reads a body that is JSON, or a form with JSON as its "payload", which is GitHub's
// default. Programs such as curl call any body a form, so the field must be there too.
func deliveryOf(contentType, event string, body []byte) (*file.Delivery, error) {
	if kind, _, _ := mime.ParseMediaType(contentType); kind == "application/x-www-form-urlencoded" && !json.Valid(body) {
		form, err := url.ParseQuery(string(body))
		if err != nil || !form.Has("payload") {
			return nil, errors.New(`the body is neither JSON nor a form with JSON in its field "payload"`)
		}
		body = []byte(form.Get("payload"))
	}
	if err := schemas.CheckJSON("the body", body); err != nil {
		return nil, err
	}
	return file.NewDelivery(event, body)
}

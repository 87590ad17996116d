package file

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/schedule"
	"github.com/rondo/rondo/schemas"
)

// The senders that a webhook may have.
const (
	WebhookGitHub   = "github"
	WebhookStandard = "standard"
)

const maxTriggers = 100

// A Trigger is one entry under triggers. It has a Schedule or a Webhook.
type Trigger struct {
	// ID stays the same over versions of a file, as long as the trigger's times or its
	// sender and condition do.
	ID string

	Cron, Timezone string
	Schedule       *schedule.Schedule
	Overlap        bool

	Webhook string
	Secret  Setting
	If      string

	file     *File
	zone     *time.Location
	prompt   string
	template *template
	when     *expression
	with     *formula
}

// The variables of a trigger's expressions.
var (
	cronVariables    = metatype.NewObject(metatype.Field{Name: "time", Type: &metatype.Type{Kind: metatype.String}})
	webhookVariables = metatype.NewObject(
		metatype.Field{Name: "body", Type: metatype.Anything}, metatype.Field{Name: "event", Type: &metatype.Type{Kind: metatype.String}})
)

func isVariable(name string) bool {
	return slices.Contains(variables, name) || cronVariables.Field(name) != nil || webhookVariables.Field(name) != nil
}

// mappings returns the entries of a list such as triggers.
func (r *reader) mappings(p pair, example string) (found []*node) {
	items := p.value.items
	switch {
	case p.value.kind == mapping:
		items = []*node{p.value}
	case p.value.kind != list && p.value.kind != null:
		r.refuse(p.value.at, "%s must be a list, such as [%s], but is %s", p.key, example, p.value.describe())
	case len(items) > maxTriggers:
		r.refuse(p.value.at, "%s is %w of %d entries", p.key, schemas.ErrLimit, maxTriggers)
		return nil
	}
	for _, item := range items {
		if item.kind == mapping {
			found = append(found, item)
		} else {
			r.refuse(item.at, "each entry of %s must be a mapping, such as %s, but this is %s", p.key, example, item.describe())
		}
	}
	return found
}

func (r *reader) triggers(section pair) {
	equals := map[string]int{}
	for _, n := range r.mappings(section, `{cron: "0 7 * * 1-5"}`) {
		t, before := &Trigger{file: r.file}, len(r.mistakes)
		keys := r.keys(n, "a trigger", "cron", "timezone", "overlap", "webhook", "secret", "if", "prompt", "template", "with")
		_, isCron := keys.found["cron"]
		_, isWebhook := keys.found["webhook"]
		switch {
		case isCron && isWebhook:
			r.refuse(n.at, `a trigger has both "cron" and "webhook"; make two triggers of it`)
		case isCron:
			r.onlyFor("webhook", keys, "secret", "if")
			r.cron(t, keys)
			r.triggerStart(t, n, keys, scope{trigger: cronVariables})
		case isWebhook:
			r.onlyFor("cron", keys, "timezone", "overlap")
			r.webhook(t, n, keys)
			r.triggerStart(t, n, keys, scope{trigger: webhookVariables})
		case keys.lacks("cron") && keys.lacks("webhook"):
			r.refuse(n.at, `a trigger needs "cron" with a schedule, or "webhook" with github or standard`)
		}
		if t.Schedule != nil && len(r.mistakes) == before {
			r.tryOut(t, n)
		}
		id := shortHash(t.Cron, t.Timezone, t.Webhook, t.If)
		equals[id]++
		t.ID = fmt.Sprintf("%s-%d", id, equals[id])
		r.file.Triggers = append(r.file.Triggers, t)
	}
}

func shortHash(texts ...string) string { return schemas.Inline(fmt.Sprintf("%q", texts)).Hash()[:12] }

func (r *reader) onlyFor(kind string, keys keySet, names ...string) {
	for _, name := range names {
		if p, ok := keys.found[name]; ok {
			r.refuse(p.at, "%s is only for a %s trigger; remove it", quote(name), kind)
		}
	}
}

func (r *reader) cron(t *Trigger, keys keySet) {
	t.Timezone, t.zone = "UTC", time.UTC
	if p, ok := keys.found["timezone"]; ok {
		t.Timezone = strings.TrimSpace(r.filled(p))
		zone, err := schedule.Zone(t.Timezone)
		if t.zone = cmp.Or(zone, time.UTC); err != nil {
			r.refuse(p.value.at, "%w", err)
		}
	}
	if p, ok := keys.found["overlap"]; ok {
		t.Overlap = r.boolean(p)
	}
	p := keys.found["cron"]
	if t.Cron = strings.Join(strings.Fields(r.filled(p)), " "); t.Cron != "" {
		var err error
		if t.Schedule, err = schedule.Parse(t.Cron, t.zone); err != nil {
			r.refuse(p.value.at, "cron %s: %w", quote(t.Cron), err)
		}
	}
}

func (r *reader) webhook(t *Trigger, n *node, keys keySet) {
	senders, p := []string{WebhookGitHub, WebhookStandard}, keys.found["webhook"]
	if t.Webhook = r.filled(p); t.Webhook != "" && !slices.Contains(senders, t.Webhook) {
		r.refuse(p.value.at, "unknown webhook %s%s", quote(t.Webhook), r.hint(t.Webhook, senders))
	}
	if p, ok := keys.found["secret"]; ok {
		t.Secret = r.setting(p)
	} else if keys.lacks("secret") {
		r.refuse(n.at, `a webhook has no "secret", so anybody could start threads; add one, such as secret: "${env.HOOK_SECRET}"`)
	}
	if p, ok := keys.found["if"]; ok {
		if t.If = strings.TrimSpace(r.filled(p)); t.If == "" {
			return
		}
		t.when = r.expression("condition", t.If, p.value.at, scope{trigger: webhookVariables})
		if kind := t.when.result.Kind; kind != metatype.Boolean && kind != metatype.Any {
			r.refuse(p.value.at, "%s is %s, not boolean; compare it with something", t.when, t.when.result)
		}
	}
}

// triggerStart reads what a trigger gives its threads.
func (r *reader) triggerStart(t *Trigger, n *node, keys keySet, in scope) {
	prompt, literal := keys.found["prompt"]
	if literal && prompt.value.kind != null {
		t.prompt, _ = r.text(prompt.value, "prompt")
	}
	if p, ok := keys.found["template"]; ok && literal {
		r.refuse(p.at, `a trigger has both "prompt" and "template"; keep one`)
	} else if ok {
		t.template = r.template("template", r.filled(p), p.value.at, in)
	}
	t.with = r.inputsFor(r.file, "the workflow", n.at, keys.found, in)
}

// tryOut finds, with one time, the mistakes that would keep a schedule from starting any thread.
func (r *reader) tryOut(t *Trigger, n *node) {
	_, args, err := t.AtTime(t.Schedule.Next(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)))
	if err == nil && r.file.inputs != metatype.Anything {
		_, err = r.file.Inputs(args)
	}
	if err != nil {
		r.refuse(n.at, "this trigger could start no thread: %w", err)
	}
}

// Trigger returns the trigger with that ID, or nil.
func (f *File) Trigger(id string) *Trigger {
	if i := slices.IndexFunc(f.Triggers, func(t *Trigger) bool { return t.ID == id }); i >= 0 {
		return f.Triggers[i]
	}
	return nil
}

// A Delivery is what a trigger's expressions read.
type Delivery struct{ decoded, typed map[string]any }

func deliveryOf(variables map[string]any) *Delivery {
	d := &Delivery{decoded: variables, typed: map[string]any{}}
	for name, value := range variables {
		d.typed[name] = celValue(value, metatype.Anything)
	}
	return d
}

// NewDelivery reads a webhook's JSON body. Event is empty if the sender names none.
func NewDelivery(event string, body []byte) (*Delivery, error) {
	var decoded any
	if err := decode(body, &decoded); err != nil {
		return nil, err
	}
	return deliveryOf(map[string]any{"body": decoded, "event": event}), nil
}

func (t *Trigger) evaluate(d *Delivery) *evaluation {
	v := t.file.evaluate(new(schemas.Facts))
	v.decoded, v.typed = maps.Clone(d.decoded), maps.Clone(d.typed)
	return v
}

// Skips says why a webhook does not want a delivery, or returns "" if it does. A sender's
// events have many shapes, so a condition that reads a missing field is not an error.
func (t *Trigger) Skips(d *Delivery) (why string) {
	if t.when == nil {
		return ""
	}
	v := t.evaluate(d)
	if holds, err := v.holds(t.when); err != nil {
		return err.Error()
	} else if !holds {
		return fmt.Sprintf("%s was false; it read %s", t.when, v.values())
	}
	return ""
}

// AtTime returns the prompt and the inputs of the thread for one time of a schedule.
func (t *Trigger) AtTime(at time.Time) (prompt string, inputs json.RawMessage, err error) {
	return t.OnDelivery(deliveryOf(map[string]any{"time": at.In(t.zone).Format(time.RFC3339)}))
}

// OnDelivery returns the prompt and the inputs of the thread for a delivery. The inputs are not checked yet.
func (t *Trigger) OnDelivery(d *Delivery) (prompt string, inputs json.RawMessage, err error) {
	v, prompt := t.evaluate(d), t.prompt
	if t.template != nil {
		parts, err := v.fill(t.template)
		if err != nil {
			return "", nil, err
		}
		prompt = parts.String()
	}
	if t.with != nil {
		inputs, err = v.json(t.with)
	}
	return prompt, inputs, err
}

package tui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// List prints threads as a table.
func List(w io.Writer, threads []client.Summary) {
	var p page
	rows := [][]string{{"ID", "WORKFLOW", "STATUS", "ROUND", "UPDATED", "USAGE"}}
	for i := range threads {
		s := &threads[i]
		rows = append(rows, []string{
			line(s.ID), fit(line(s.Workflow), nameWidth), tint(s.Status, statusOf(s)),
			strconv.Itoa(s.Round), duration(now()-s.UpdatedAt) + " ago", spent(s.Usage),
		})
	}
	p.table(rows, "no threads")
	p.print(w)
}

// Services prints who is on the bus, and what waits for them.
func Services(w io.Writer, s *client.Services) {
	var p page
	const scripts = "(scripts)"
	moderators := [][]string{{"MODERATOR", "HOSTS"}}
	for _, m := range s.Moderators {
		hosts := cmp.Or(when(m.Inbox == schemas.SharedInbox, "files and scripts"), "the Go workflow "+line(schemas.Unescape(m.Inbox)))
		moderators = append(moderators, []string{line(m.ID), hosts})
	}
	p.table(moderators, "no moderator is running; start one with: rondo serve, or rondo moderator")
	p.add("")
	workers := [][]string{{"WORKER", "WORKFLOW", "BUSY", "ROLES"}}
	for _, k := range s.Workers {
		workflow := cmp.Or(when(k.Queue == schemas.ScriptQueue, scripts), line(schemas.Unescape(k.Queue)))
		busy := strconv.Itoa(k.Busy) + when(k.Concurrency > 0, "/"+strconv.Itoa(k.Concurrency))
		workers = append(workers, []string{line(k.ID), workflow, busy, line(strings.Join(k.Roles, ", "))})
	}
	p.table(workers, "no worker answers (a minimal one never does); start one with: rondo worker FILE, or rondo worker --agent SPEC")
	queues := [][]string{{"WORKFLOW", "ROLE", "WORKERS", "RUNNING", "WAITING", "LONGEST WAIT"}}
	for _, q := range s.Queues {
		queues = append(queues, []string{
			cmp.Or(line(q.Workflow), scripts), line(q.Role), cmp.Or(when(len(q.Workers) == 0, tint(schemas.Waiting, "0")), strconv.Itoa(len(q.Workers))),
			strconv.Itoa(q.Running), strconv.Itoa(q.Waiting), when(q.Waiting > 0, duration(q.OldestMs)),
		})
	}
	p.add("")
	p.table(queues, "no step is queued")
	if len(s.Pools) > 0 {
		p.add("")
		p.pools(s.Pools)
	}
	p.print(w)
}

// Events prints a thread's log, one line for each event.
func Events(w io.Writer, records []schemas.Record) {
	var p page
	for _, rec := range records {
		at := faint(time.UnixMilli(rec.Time).Format(time.DateTime + ".000"))
		for _, e := range rec.Events {
			encoded, _ := json.Marshal(&e) // It was decoded, so it encodes.
			p.add(strings.TrimSpace(at + "  " + bold(pad(line(string(e.Type)), 16)) + " " + abridged(gjson.ParseBytes(encoded))))
		}
	}
	p.print(w)
}

// abridged writes JSON briefly: no empty field, and only the start of a text.
func abridged(value gjson.Result) string {
	if !value.IsObject() {
		short := fit(line(value.String()), 100)
		return cmp.Or(when(strings.Contains(short, " "), `"`+short+`"`), short)
	}
	var fields []string
	for name, inner := range value.ForEach {
		if shown := abridged(inner); shown != "" && name.Str != "type" {
			fields = append(fields, name.Str+"="+when(inner.IsObject(), "(")+shown+when(inner.IsObject(), ")"))
		}
	}
	return strings.Join(fields, " ")
}

// Pools prints each pool's limit and use, and who waits for it.
func Pools(w io.Writer, pools []client.Pool) {
	var p page
	p.pools(pools)
	p.print(w)
}

func (p *page) pools(pools []client.Pool) {
	const mostThreads = 3
	rows := [][]string{{"POOL", "LIMIT", "RUNNING", "WAITING THREADS", "SET BY"}}
	for _, pool := range pools {
		shown := pool.Waiting[:min(len(pool.Waiting), mostThreads)]
		more := len(pool.Waiting) - len(shown)
		rows = append(rows, []string{
			line(pool.Name), cmp.Or(when(pool.Limit == 0, "off"), strconv.Itoa(pool.Limit)), strconv.Itoa(pool.Running),
			line(strings.Join(shown, ", ")) + when(more > 0, fmt.Sprintf(" and %d more", more)), line(pool.By),
		})
	}
	p.table(rows, "no pool has a limit; set one with: rondo limit POOL N")
	for _, pool := range pools {
		if h := pool.Hold; h != nil {
			p.addf("pool %s is %s, so its steps wait until %s: %s", line(pool.Name), tint(schemas.Paused, h.Cause()), Until(h.Until), line(h.Error))
		}
	}
}

// Until words a time to come, and how far off it is.
func Until(at int64) string {
	layout := time.TimeOnly
	if at-now() > (12 * time.Hour).Milliseconds() {
		layout = time.DateTime
	}
	return fmt.Sprintf("%s (in %s)", time.UnixMilli(at).Format(layout), duration(max(at-now(), 0)))
}

// Tokens prints named tokens as a table.
func Tokens(w io.Writer, tokens []client.Token) {
	var p page
	rows := [][]string{{"NAME", "CAN", "CREATED", "BY"}}
	for _, t := range tokens {
		rows = append(rows, []string{line(t.Name), line(string(t.Can)), date(t.CreatedAt), line(t.By)})
	}
	p.table(rows, "no tokens; make one with: rondo token add NAME --can read")
	p.print(w)
}

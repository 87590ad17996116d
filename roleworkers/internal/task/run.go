package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/reply"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// Repairs is how often one attempt sends back an answer that misses its schema.
	Repairs = 2
	// BytesPerToken estimates the tokens that nobody counted.
	BytesPerToken = 4
)

// A Reply is what one run of an agent, or one request to a model, gave. It
// counts even when it comes with an error.
type Reply struct {
	Text string
	// Tokens with no Model are those of the task's.
	Tokens []price.Tokens
	// Session names the conversation, if the agent has kept it.
	Session string
}

// A Miss is a reply that did not fit the format.
type Miss struct {
	Text    string
	Problem error
}

// Complaint tells the model what to mend.
func (m Miss) Complaint() string {
	return fmt.Sprintf("That answer does not fit the JSON Schema: %v\nGive the whole answer again, corrected.", m.Problem)
}

// An Asker gets one reply. With misses, it asks only for a repair. The first miss
// is the answer of the run that did the work.
type Asker func(ctx context.Context, t *Task, misses []Miss) (Reply, error)

// A draft is what a run that gave no result leaves to the step's next run.
type draft struct {
	// Answer is there once the work is done: the answer that fits, or else the first.
	Answer string
	// Unpriced are tokens that the thread's cost limit has yet to count.
	Unpriced []price.Tokens
}

// A conversation is one attempt at a task: the work, and the repairs of its answer.
type conversation struct {
	*Task
	role Role
	req  *roleworkers.Request
	res  roleworkers.Response
	draft
}

// Handler returns the handler that plays the role by asking ask.
func (r Role) Handler(ask Asker) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		own := *req
		own.Output = cmp.Or(req.Live, req.Output) // The transcript gets the same in full.
		return reply.WithoutSecrets(secret.Known(r.Key), &own, func(live *secret.Writer) (roleworkers.Response, error) {
			c := &conversation{role: r, req: req}
			_ = json.Unmarshal([]byte(req.Draft), &c.draft) // With no draft of ours, the work is done afresh.
			err := c.run(ctx, live, ask)
			if err != nil && (c.Answer != "" || c.Unpriced != nil || req.Draft != "") {
				kept, _ := json.Marshal(c.draft) // It holds only strings and finite numbers.
				c.res.Draft, c.res.WorkDone = string(kept), c.Answer != ""
			}
			if c.Task != nil {
				c.res.Logs = c.logs
			}
			if errors.Is(err, fault.ErrTooLong) {
				err = tooLong(err, req)
			}
			if err != nil {
				err = cmp.Or(ctx.Err(), err)
			}
			return c.res, err
		})
	})
}

func (c *conversation) run(ctx context.Context, live *secret.Writer, ask Asker) (err error) {
	if c.Task, err = c.role.prepare(c.req, live, c.Answer != ""); err != nil {
		return err
	}
	if c.Prices, err = price.Parse(os.Getenv("RONDO_PRICES")); err != nil {
		return workflow.Misconfigured(err)
	}
	earlier := c.Unpriced
	c.Unpriced = nil
	for _, used := range earlier {
		c.charge(used)
	}
	if c.Unpriced == nil {
		err = c.converse(ctx, ask)
	}
	// The answer waits in the draft until it has a price. So a resume counts all that
	// was spent, and without a price it spends nothing more.
	if err == nil && c.Unpriced != nil {
		return &workflow.Error{Outcome: schemas.OutcomeStopped, Err: fmt.Errorf("%s: there is no price for %q", c.role.Name, c.res.Unpriced)}
	}
	return err
}

func (c *conversation) converse(ctx context.Context, ask Asker) (err error) {
	if c.Answer == "" {
		if c.Answer, err = c.next(ctx, ask, nil); err != nil {
			return err
		}
	}
	if c.res.Content = c.Answer; c.Format == nil {
		return nil
	}
	var misses []Miss
	for answer := c.Answer; ; {
		content, meta, problem := c.Format.Read(ctx, answer)
		if problem == nil {
			c.Answer, c.res.Content, c.res.Meta = answer, content, json.RawMessage(meta)
			return nil
		}
		if ctx.Err() != nil || errors.Is(problem, validate.ErrUnfinished) {
			return problem
		}
		if len(misses) == Repairs {
			return fmt.Errorf("%s: the answer does not fit the schema after %d repairs: %w", c.role.Name, Repairs, problem)
		}
		misses = append(misses, Miss{answer, problem})
		c.Notice(fmt.Sprintf("The answer does not fit the schema (%v); asking for a repair.", problem))
		if answer, err = c.next(ctx, ask, misses); err != nil {
			return err
		}
	}
}

// next gets one reply, counts what it used, and returns it if it is an answer.
func (c *conversation) next(ctx context.Context, ask Asker, misses []Miss) (string, error) {
	c.said = false
	got, err := ask(ctx, c.Task, misses)
	if c.Output.EndLine(); !c.said {
		c.RecordText(schemas.EntryText, got.Text)
	}
	c.res.Session = cmp.Or(c.res.Session, got.Session)
	c.res.Content = cmp.Or(c.res.Content, text.Valid(got.Text))
	tokens := slices.DeleteFunc(slices.Clone(got.Tokens), func(used price.Tokens) bool { return used == price.Tokens{Model: used.Model} })
	written := c.res.Usage.OutputTokens
	for _, used := range tokens {
		c.res.Usage.InputTokens += used.Input + used.CacheRead + used.CacheWrite
		c.res.Usage.OutputTokens += used.Output
		c.charge(used)
	}
	if c.res.Usage.OutputTokens == written && fault.IsLimitNotice(got.Text) {
		return "", cmp.Or(err, fault.Quota(errors.New(c.role.Name+": "+strings.TrimSpace(got.Text))))
	}
	if len(tokens) == 0 && got.Text != "" && c.req.CostLimited {
		c.Log("[warn] step %d: %s reported no usage, so its cost is estimated from the length of the prompt and the reply", c.req.Number, c.role.Name)
		c.charge(price.Tokens{Input: int64(len(c.System)+len(c.Prompt)) / BytesPerToken, Output: int64(len(got.Text))/BytesPerToken + 1})
	}
	if err != nil {
		return "", err
	}
	answer := withoutReasoning(text.Valid(got.Text))
	if strings.TrimSpace(answer) == "" {
		return "", fmt.Errorf("%s ended with no final answer", c.role.Name)
	}
	return answer, nil
}

// charge adds the cost of tokens to the response, or notes that it is not known.
func (c *conversation) charge(used price.Tokens) {
	used.Model = cmp.Or(used.Model, c.Model, c.role.Name)
	dollars, known := c.Prices.Cost(used)
	if c.res.Usage.CostUSD += dollars; known {
		return
	}
	if c.res.Unpriced = used.Model; c.req.CostLimited {
		c.Unpriced = append(c.Unpriced, used)
	}
}

var (
	reasoningStart = regexp.MustCompile(`^\s*<(think|thinking|thought|reasoning)>`)
	reasoningEnd   = regexp.MustCompile(`</think>\r?\n`)
)

// withoutReasoning removes the reasoning that some servers leave before the answer.
func withoutReasoning(said string) string {
	if start := reasoningStart.FindStringSubmatch(said); start != nil {
		_, answer, _ := strings.Cut(said, "</"+start[1]+">")
		return withoutReasoning(strings.TrimLeft(answer, " \t\r\n"))
	}
	// Some chat templates put the opening tag in the prompt. An answer that only
	// speaks of the tags has both, or has them in a code block.
	if end := reasoningEnd.FindStringIndex(said); end != nil && !strings.Contains(said[:end[0]], "<think>") && strings.Count(said[:end[0]], "```")%2 == 0 {
		return strings.TrimLeft(said[end[1]:], "\r\n")
	}
	return said
}

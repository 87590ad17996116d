package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// keptBacktests is how many reports are kept of each workflow.
const keptBacktests = 10

// ErrNoBacktest is wrapped by the error for an ID that names no backtest.
var ErrNoBacktest = errors.New("no such backtest")

// A BacktestReport says what one role of a new file made of its past steps.
type BacktestReport struct {
	ID       string `json:"id"`
	Workflow string `json:"workflow"`
	Role     string `json:"role"`
	// File and Version are those of the new file.
	File      string `json:"file"`
	Version   string `json:"version"`
	By        string `json:"by"`
	CreatedAt int64  `json:"createdAt"`
	UpdatedAt int64  `json:"updatedAt"`
	// Status is Running until it has ended, and so also if its process was killed. Then it is
	// Completed, or Paused if steps are left, and Error says why.
	Status schemas.Status `json:"status"`
	Error  string         `json:"error,omitempty"`
	// Steps counts those that have been run, of Planned.
	Steps   int `json:"steps"`
	Planned int `json:"planned"`
	// Differ lists the steps after which the route would differ, or that failed.
	Differ []Divergence `json:"differ"`
	// Usage is what those steps took now, and RecordedUsage what they took then.
	Usage         schemas.Usage `json:"usage"`
	RecordedUsage schemas.Usage `json:"recordedUsage"`
	// Results has every step that has been run. A list of reports leaves it out.
	Results []BacktestResult `json:"results,omitempty"`
}

// A BacktestResult is one past step, with its answer then and now.
type BacktestResult struct {
	// ID is the thread's, and Round the one that the step's result made.
	ID       string         `json:"id"`
	Round    int            `json:"round"`
	Step     int            `json:"step"`
	Differs  bool           `json:"differs"`
	Recorded BacktestAnswer `json:"recorded"`
	Now      BacktestAnswer `json:"now"`
}

// A BacktestAnswer is a result, and where the routes went from it.
type BacktestAnswer struct {
	// Content and Meta are cut to 32 KiB each.
	Content string          `json:"content"`
	Meta    json.RawMessage `json:"meta"`
	// Next is as a Divergence's Now, and Why gives its route and the values that it read.
	Next  string        `json:"next"`
	Why   string        `json:"why,omitempty"`
	Error string        `json:"error,omitempty"`
	Usage schemas.Usage `json:"usage"`
}

// A storedBacktest is a report without its results, which are kept and removed with their threads.
type storedBacktest struct {
	BacktestReport
	// Programs is a hash of the files that the role's commands name.
	Programs string `json:"programs"`
	// Keys names the results of the planned steps. Results of other steps are kept too.
	Keys []string `json:"keys"`
}

func (c *Client) backtests() store.Table[storedBacktest] {
	return store.NewTable[storedBacktest](c.store, "backtest")
}

// backtestResults are those of one thread, or of store.AnyThread.
func (c *Client) backtestResults(id, thread string) store.Table[BacktestResult] {
	return store.NewThreadTable[BacktestResult](c.store, thread, "backtest."+id)
}

// lockBacktest refuses a backtest that a living process is running, and keeps others out until unlock.
func (c *Client) lockBacktest(ctx context.Context, id string) (unlock func(), err error) {
	me, unlock, err := c.queue.StayAlive()
	if err != nil {
		return nil, err
	}
	err = c.backtestRunners().Update(ctx, id, func(other *string) (*string, error) {
		if other == nil || *other == me {
			return &me, nil
		}
		alive, err := c.queue.Moderated(ctx, *other)
		if alive {
			err = fmt.Errorf("backtest %s: %w (%s); repeat the command when that has ended", id, ErrRunning, *other)
		}
		return &me, err
	})
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// backtestRunners names the process that last ran each backtest.
func (c *Client) backtestRunners() store.Table[string] {
	return store.NewTable[string](c.store, "backtest-runner")
}

// Backtests returns the kept reports of a workflow, or of all if that is "", newest first.
func (c *Client) Backtests(ctx context.Context, workflow string) ([]BacktestReport, error) {
	all, err := c.backtests().All(ctx)
	reports := []BacktestReport{}
	for _, stored := range all {
		if workflow == "" || stored.Workflow == workflow {
			reports = append(reports, stored.BacktestReport)
		}
	}
	slices.SortFunc(reports, func(a, b BacktestReport) int {
		return cmp.Or(cmp.Compare(b.UpdatedAt, a.UpdatedAt), cmp.Compare(a.ID, b.ID))
	})
	return reports, err
}

// BacktestReport returns one report, with its results.
func (c *Client) BacktestReport(ctx context.Context, id string) (*BacktestReport, error) {
	stored, err := c.backtests().Get(ctx, id[:min(len(id), 64)])
	if stored == nil {
		return nil, cmp.Or(err, fmt.Errorf("%w: %.60q", ErrNoBacktest, id))
	}
	results, err := c.backtestResults(stored.ID, store.AnyThread).All(ctx)
	return stored.with(results), err
}

// with returns the report that these results make.
func (b *storedBacktest) with(results map[string]BacktestResult) *BacktestReport {
	r := b.BacktestReport
	r.Steps, r.Planned, r.Differ, r.Usage, r.RecordedUsage, r.Results = 0, len(b.Keys), []Divergence{}, schemas.Usage{}, schemas.Usage{}, nil
	for _, key := range b.Keys {
		one, ok := results[key]
		if !ok {
			continue
		}
		r.Steps++
		r.Results, r.Usage, r.RecordedUsage = append(r.Results, one), r.Usage.Plus(one.Now.Usage), r.RecordedUsage.Plus(one.Recorded.Usage)
		if one.Differs {
			r.Differ = append(r.Differ, Divergence{
				ID: one.ID, Round: one.Round, Recorded: one.Recorded.Next, Now: one.Now.Next, RecordedWhy: one.Recorded.Why, NowWhy: one.Now.Why,
			})
		}
	}
	if r.Status == schemas.Completed { // Those that are missing went with their threads.
		r.Planned = r.Steps
	}
	return &r
}

// dropBacktest removes a report, its results, and any thread that a killed run of it left.
func (c *Client) dropBacktest(ctx context.Context, id string) error {
	var left []string
	err := c.store.List(ctx, 0, func(sum *thread.Summary) (bool, error) {
		if sum.Backtest == id && sum.CalledBy == "" {
			left = append(left, sum.ID)
		}
		return true, nil
	})
	for _, trial := range left {
		err = cmp.Or(err, c.removeTrial(ctx, trial))
	}
	if err = cmp.Or(err, c.backtestResults(id, store.AnyThread).Clear(ctx)); err == nil {
		_, err = c.backtests().Delete(ctx, id)
	}
	return err
}

func (c *Client) removeTrial(ctx context.Context, id string) error {
	err := c.store.Remove(ctx, id)
	for tries := 0; errors.Is(err, ErrRefused) && tries < 2; tries++ { // A second cancel does not wait for children.
		if err = c.Cancel(ctx, id); err == nil {
			err = c.store.Remove(ctx, id)
		}
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// dropOldBacktests keeps the newest reports of a workflow.
func (c *Client) dropOldBacktests(ctx context.Context, workflow string) error {
	reports, err := c.Backtests(ctx, workflow)
	for _, old := range reports[min(len(reports), keptBacktests):] {
		if err = cmp.Or(err, c.dropBacktest(ctx, old.ID)); err == nil {
			_, err = c.backtestRunners().Delete(ctx, old.ID)
		}
	}
	return err
}

package tui

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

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

package tui

import (
	"fmt"
	"strings"

	"github.com/rondo/rondo/client"
)

// A step's line names so many of its files, and the last lines of a thread so many steps.
const (
	briefPaths   = 3
	mostChangers = 10
)

// changed words what a step did to the files, with so many of their names.
func changed(c *client.Changes, most int) string {
	if c == nil {
		return ""
	}
	var names []string
	for _, path := range c.Paths[:min(len(c.Paths), most)] {
		names = append(names, line(path))
	}
	what := strings.Join(names, ", ")
	switch more := c.Count - len(names); {
	case c.Count == 0:
		return when(!c.Discarded, "made commits")
	case len(names) == 0:
		what = count(more, "file")
	case more > 0:
		what += " and " + count(more, "more file")
	}
	return "changed " + what + when(c.Discarded, " (set aside)")
}

// changes adds the files that a step changed, in a list of steps.
func (p *page) changes(st *client.Step) {
	if what := changed(st.Changes, mostChangers); what != "" {
		p.hang("  "+faint("files "), what)
	}
}

// takingFiles adds which steps changed files, and the commands that take those.
func (p *page) takingFiles(t *client.Thread) {
	id := line(t.ID)
	var said []string
	taken := false
	for i := range t.Steps {
		st := &t.Steps[i]
		switch what := about(st) + " " + changed(st.Changes, briefPaths); {
		case st.Changes == nil || changed(st.Changes, 0) == "":
		case st.Changes.Discarded:
			said = append(said, fmt.Sprintf("%s; see that with: rondo changes %s --step %d", what, id, st.Number))
		case st.Merging:
			said = append(said, what+", which is not merged yet")
		case st.Branch != "":
			said = append(said, fmt.Sprintf("%s, kept apart; get its branch with: rondo checkout %s --step %d", what, id, st.Number))
		default:
			said, taken = append(said, what), true
		}
	}
	if earlier := len(said) - mostChangers; earlier > 0 {
		p.addf("%s changed files too; see each with: rondo show %s --step N", count(earlier, "earlier step"), id)
	}
	p.add(last(said, mostChangers)...)
	if taken {
		p.addf("see the changes with: rondo changes %s; take them as a branch with: rondo checkout %[1]s", id)
	}
}

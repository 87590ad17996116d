package thread

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A group is the part of an all's or an each's step that follows its members. They are
// opened as there is room for them, so a pass costs the same however long the list is.
type group struct {
	members []*step // those that have been opened, in order
	retries []*step // those that failed before a resume, in order
	active  int     // members that are open
	failed  int
}

func isGroup(call *schemas.Call) bool { return call.Each != nil || call.Kind == schemas.RoleAll }

// size returns how many members a group has, and how many of them may be open at once.
func (st *step) size() (members, atOnce int) {
	if each := st.call.Each; each != nil {
		return each.Count, cmp.Or(each.Concurrency, DefaultConcurrency)
	}
	return len(st.call.Members), len(st.call.Members)
}

// over reports whether each of a group's members has its result or has failed.
func (st *step) over() bool {
	members, _ := st.size()
	return isGroup(st.call) && !st.stale && len(st.members) == members && st.active+len(st.retries) == 0
}

// tolerable reports whether a group may finish with the failures that it has.
func (st *step) tolerable() bool {
	return st.failed == 0 || st.call.Each != nil && st.failed <= st.call.Each.Tolerate
}

func inOrder(steps map[int]*step) []*step {
	if len(steps) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(steps), func(a, b *step) int { return a.number - b.number })
}

// moveGroups opens the members that there is room for, and ends the groups that are over.
func (m moderated) moveGroups(tx *Tx) {
	for _, st := range inOrder(tx.own) {
		if !isGroup(st.call) || tx.own[st.number] == nil || tx.frozen(st) || st.stale {
			continue
		}
		if len(unfetched(st.needs())) > 0 {
			continue // Decide asks for it.
		}
		members, atOnce := st.size()
		for st.active < atOnce && len(st.retries) > 0 {
			if failed := st.retries[0]; failed.files.lost && failed.is(schemas.RoleWorkflow) {
				place := *failed.call // Its child has completed, so the work takes another.
				place.Replaces = failed.number
				m.open(tx, place)
			} else {
				tx.reopen(failed)
			}
		}
		for st.active < atOnce && len(st.members) < members {
			m.open(tx, tx.nextMember(st))
		}
		switch {
		case !st.over() || len(unfetched(st.needs())) > 0:
		case st.tolerable():
			tx.finishGroup(st)
		default:
			tx.fail(st, st.groupFailure())
		}
	}
}

// nextMember returns the place of a group's first member that has not been opened.
func (s *State) nextMember(st *step) schemas.Call {
	at, call := len(st.members), st.call
	if call.Each == nil {
		return schemas.Call{Role: call.Members[at], Group: st.number, Item: call.Item, Index: call.Index}
	}
	items := s.cache.items[st.number]
	if items == nil {
		_ = json.Unmarshal([]byte(call.Each.Items.Text), &items) // It was checked before it was recorded.
		put(&s.cache.items, st.number, items)
	}
	place := schemas.Call{Role: call.Role, Group: st.number, Item: schemas.Inline("null"), Index: at}
	if at < len(items) {
		place.Item = schemas.Inline(string(items[at]))
	}
	return place
}

// shown returns the contents that go into a group's own. If they would be too long
// together, those that are over their share are nil.
func (st *step) shown() []*schemas.Blob {
	const room = schemas.MaxContent / 2 // The rest is for the meta.
	contents, total := make([]*schemas.Blob, len(st.members)), 0
	for i, member := range st.members {
		if member.result != nil {
			contents[i], total = &member.result.Content, min(total+size(member.result.Content), room+1)
		}
	}
	for i, content := range contents {
		if total > room && content != nil && size(*content) > room/len(contents) {
			contents[i] = nil
		}
	}
	return contents
}

// groupNeeds returns the Blobs that a group reads to open a member, or to make its result.
func (st *step) groupNeeds() (blobs []*schemas.Blob) {
	if members, _ := st.size(); st.call.Each != nil && len(st.members) < members {
		return []*schemas.Blob{&st.call.Each.Items}
	} else if !st.over() || !st.tolerable() {
		return nil
	}
	for i, content := range st.shown() {
		if content != nil {
			blobs = append(blobs, content)
		}
		if result := st.members[i].result; result != nil {
			blobs = append(blobs, &result.Meta)
		}
	}
	return blobs
}

// memberName returns the name or the index under which a member's result stands.
func (st *step) memberName(at int) string {
	if st.call.Each != nil {
		return strconv.Itoa(at)
	}
	return st.call.Members[at]
}

func (tx *Tx) finishGroup(st *step) {
	var contents, metas, failed []string
	for i, shown := range st.shown() {
		member, name, meta := st.members[i], st.memberName(i), "null"
		var content string
		switch {
		case member.result == nil:
			content, failed = "It failed: "+text.Ends(member.failure.Error, maxLine), append(failed, name)
		case shown == nil:
			content = fmt.Sprintf("It is too long to stand here; read it with: rondo show %s --step %d", tx.ID, member.number)
		default:
			content = shown.Text
		}
		if member.result != nil {
			meta = strings.TrimSpace(string(object(member.result.Meta)))
		}
		if st.call.Each == nil {
			meta = text.JSON(name) + ":" + meta
		}
		contents, metas = append(contents, strings.TrimRight("## "+name+"\n\n"+content, "\n")), append(metas, meta)
	}
	content, meta := strings.Join(contents, "\n\n"), "{"+strings.Join(metas, ",")+"}"
	if st.call.Each != nil {
		meta = `{"results":[` + strings.Join(metas, ",") + `],"failed":[` + strings.Join(failed, ",") + "]}"
	}
	err := cmp.Or(schemas.CheckSize("the result of its members together", len(content)+len(meta)), schemas.CheckJSON("their meta", []byte(meta)))
	if err != nil {
		tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: err.Error()})
		return
	}
	tx.finish(st, schemas.Inline(text.Valid(content)), schemas.Inline(text.ValidJSON(meta)))
}

// groupFailure names the first members that failed. Its kind is theirs, if they agree.
func (st *step) groupFailure() *schemas.Attempt {
	const mostNamed = 3
	var (
		a     = &schemas.Attempt{Outcome: schemas.OutcomeFailed}
		named []string
	)
	for _, member := range st.members {
		if member.failure == nil {
			continue
		}
		if len(named) == 0 {
			a.Failure = member.failure.Failure
		} else if a.Failure != member.failure.Failure {
			a.Failure = ""
		}
		if len(named) < mostNamed {
			named = append(named, text.Ends(member.whyFailed(), schemas.MaxOutput/(mostNamed+1)))
		}
	}
	what := "members"
	if st.call.Each != nil {
		what = "items"
	}
	a.Error = fmt.Sprintf("%d of %d %s failed: %s", st.failed, len(st.members), what, strings.Join(named, "; "))
	if st.failed > mostNamed {
		a.Error += fmt.Sprintf("; and %d more", st.failed-mostNamed)
	}
	return a
}

// checkGroup checks a meta that is given to a group in place of its members' results.
func (s *State) checkGroup(ctx context.Context, call *schemas.Call, meta string) error {
	if call.Each == nil {
		var members map[string]map[string]json.RawMessage
		err := json.Unmarshal([]byte(meta), &members)
		if err != nil || slices.ContainsFunc(call.Members, func(role string) bool { return members[role] == nil }) {
			return fmt.Errorf("meta must have an object for each of %s", strings.Join(call.Members, ", "))
		}
		return nil
	}
	var each struct {
		Results []json.RawMessage
		Failed  []int
	}
	if json.Unmarshal([]byte(meta), &each) != nil || each.Results == nil || each.Failed == nil {
		return errors.New(`meta must have the lists "results" and "failed"`)
	}
	item := *call
	item.Each = nil
	for i, result := range each.Results {
		if string(result) == "null" {
			continue
		}
		if err := s.checkResult(ctx, &item, &schemas.Result{Meta: schemas.Inline(string(result))}); err != nil {
			return fmt.Errorf("results[%d]: %w", i, err)
		}
	}
	return nil
}

// join makes a new step a member of the group that its call names, if any.
func (s *State) join(st *step) error {
	if st.call.Group == 0 {
		return nil
	}
	g := s.own[st.call.Group]
	if g == nil || !isGroup(g.call) {
		return fmt.Errorf("step %d is no open group", st.call.Group)
	}
	switch members, _ := g.size(); {
	case len(g.retries) > 0 && g.retries[0].number == st.call.Replaces:
		g.members[slices.Index(g.members, g.retries[0])], g.retries = st, g.retries[1:]
		delete(s.setAside, st.call.Replaces)
	case len(g.members) >= members:
		return fmt.Errorf("group %d is full", g.number)
	default:
		g.members = append(g.members, st)
	}
	st.parent, st.tidies = g, g.tidies
	g.active++
	return nil
}

package unattended

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const (
	// maxPending bounds an outbox. Further notices wait in the log until it has room.
	maxPending = 100
	// searchSpan is how many records one pass reads, and about how many a new process reads again.
	searchSpan = 5000
)

// An outbox is one pass's view of the notices for one target.
type outbox struct {
	registry.Outbox
	head   *registry.Head
	target registry.Target
	// from is where this pass's search begins.
	from  uint64
	found []registry.Notice
}

func (o *outbox) key() string { return o.head.ID + o.target.ID() }

// notify enters the notices that new records call for, and has those that are due sent.
// It reports whether more records are waiting to be read.
func (s *Service) notify(ctx context.Context, heads []registry.Head) (behind bool, err error) {
	outboxes, err := s.outboxes(ctx, heads)
	if len(outboxes) == 0 {
		return false, err
	}
	end, err := s.store.End(ctx)
	if err != nil {
		return false, err
	}
	behind, err = s.search(ctx, outboxes, end)
	for _, o := range outboxes {
		if len(dueNotices(&o.Outbox, s.now())) > 0 {
			s.startSending(ctx, o)
		}
	}
	return behind, err
}

func (s *Service) outboxes(ctx context.Context, heads []registry.Head) (all []*outbox, _ error) {
	live := map[string]bool{}
	for _, h := range heads {
		if len(h.Targets) == 0 {
			continue
		}
		stored, err := s.registry.Outboxes(&h).All(ctx)
		if err != nil {
			return nil, err
		}
		for _, target := range h.Targets {
			o := &outbox{Outbox: stored[target.ID()], head: &h, target: target}
			o.from = max(target.From, o.Through, s.searched[o.key()])
			all, live[o.key()] = append(all, o), true
		}
	}
	maps.DeleteFunc(s.searched, func(key string, _ uint64) bool { return !live[key] })
	return all, nil
}

// search reads the log once for all outboxes that have room.
func (s *Service) search(ctx context.Context, all []*outbox, end uint64) (behind bool, err error) {
	from, byName := end, map[string][]*outbox{}
	for _, o := range all {
		if len(o.Pending) <= maxPending/2 && o.from < end {
			from, byName[o.head.Name] = min(from, o.from), append(byName[o.head.Name], o)
		}
	}
	if from == end {
		return false, nil
	}
	until := min(end, from+searchSpan)
	through, err := s.store.ReadAll(ctx, from, until, func(id string, rec *schemas.Record) error {
		if err := s.consider(ctx, id, rec, byName); !gone(err) {
			return err
		}
		return nil
	})
	for _, outboxes := range byName {
		for _, o := range outboxes {
			err = errors.Join(err, s.enter(ctx, o, through))
		}
	}
	return through == until && until < end, err
}

// gone reports whether an error says that a thread, or what is needed of it, will never be read.
func gone(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, thread.ErrCorrupt) || errors.Is(err, store.ErrContent)
}

// consider adds a record's notice to the outboxes that want it. A child's wait is also told as
// one of the thread at the top of its callers, which may run on for long.
func (s *Service) consider(ctx context.Context, id string, rec *schemas.Record, byName map[string][]*outbox) error {
	if !mayBeNews(rec) {
		return nil
	}
	start, err := s.store.Start(ctx, id)
	if err != nil {
		return err
	}
	own, callers := byName[start.Workflow], []*outbox(nil)
	if start.Caller != nil && slices.ContainsFunc(rec.Events, beginsWait) {
		if root, err := s.store.Start(ctx, start.Caller.Root); err == nil {
			callers = byName[root.Workflow]
		} else if !gone(err) {
			return err
		}
	}
	if len(own)+len(callers) == 0 {
		return nil
	}
	news, err := s.newsOf(ctx, id, rec.Seq)
	if err != nil || news.notice.Status == "" {
		return err
	}
	if len(callers) > 0 && news.notice.Status == schemas.Waiting {
		notice := news.notice
		notice.Thread = start.Caller.Root
		root, _ := s.roots.Get(notice.Thread)
		if err := s.store.Read(ctx, notice.Thread, root.seq, root.add); err != nil {
			return err
		}
		s.roots.Add(notice.Thread, root)
		if err := s.offer(ctx, notice, root.versions, callers); err != nil {
			return err
		}
	}
	return s.offer(ctx, news.notice, news.versions, own)
}

// offer adds the notice of a thread with these versions to those of its workflow's outboxes that want it.
func (s *Service) offer(ctx context.Context, notice registry.Notice, versions []string, outboxes []*outbox) error {
	if len(outboxes) == 0 {
		return nil
	}
	wanted, err := s.notifyOf(ctx, outboxes[0].head, versions)
	for _, o := range outboxes {
		if notice.Seq > o.from && slices.ContainsFunc(wanted, func(n file.Notify) bool {
			return n.Target == o.target.Target && slices.Contains(n.When, notice.Status)
		}) {
			o.found = append(o.found, notice)
		}
	}
	return err
}

// notifyOf returns the notify of the last of a thread's versions that is registered. It is
// read from the registry, so no text that was only posted or started can name a URL or a variable.
func (s *Service) notifyOf(ctx context.Context, h *registry.Head, versions []string) ([]file.Notify, error) {
	for _, version := range slices.Backward(versions) {
		v, err := s.registry.Version(ctx, h, version)
		if err != nil {
			return nil, err
		} else if v == nil {
			continue
		}
		w, err := s.registry.Load(ctx, h, *v)
		if w.File == nil {
			return nil, err
		}
		return w.File.Notify, nil
	}
	return nil, nil
}

// enter moves what was found up to through into the stored outbox.
func (s *Service) enter(ctx context.Context, o *outbox, through uint64) error {
	if through <= o.from {
		return nil
	}
	if len(o.found) == 0 && through < max(o.Through, o.target.From)+searchSpan {
		s.searched[o.key()] = through // That is not worth a write.
		return nil
	}
	return s.changeOutbox(ctx, o, func(stored *registry.Outbox) {
		for _, n := range o.found {
			if n.Seq <= stored.Through {
				continue
			} else if len(stored.Pending) >= maxPending {
				return
			}
			stored.Pending, stored.Through = append(stored.Pending, n), n.Seq
		}
		stored.Through = max(stored.Through, through)
	})
}

// changeOutbox edits the stored outbox by compare-and-set, and leaves the result in o.
func (s *Service) changeOutbox(ctx context.Context, o *outbox, edit func(*registry.Outbox)) error {
	return s.registry.Outboxes(o.head).Update(ctx, o.target.ID(), func(stored *registry.Outbox) (*registry.Outbox, error) {
		stored = cmp.Or(stored, new(registry.Outbox))
		edit(stored)
		o.Outbox = *stored
		return stored, nil
	})
}

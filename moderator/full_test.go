package moderator_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// While its disk is full the embedded bus restarts again and again, so reads fail too. The kill test
// fills a real disk, and meets this only by chance. Here no read of content is answered.
func TestAStepWaitsForWhatItCannotReadFromAFullDisk(t *testing.T) {
	s := newSite(t)
	checkout, noise := t.TempDir(), make([]byte, 2*schemas.MaxInline)
	_, _ = rand.Read(noise) // It never fails.
	s.must(exec.Command(testenv.Need(t, "git"), "init", "--quiet", checkout).Run())
	s.must(os.WriteFile(filepath.Join(checkout, "noise"), noise, 0o600))
	testbus.Run(s, moderator.New(s.bus, moderator.Options{}).Run)
	var ids []string
	for prompt, workspace := range map[string]string{"'x'.repeat(70000)": "none", "'short'": "git"} {
		id, err := s.client.Start(t.Context(), s.script("return agent("+prompt+")"), "",
			client.StartOptions{Workspace: workspace, Cwd: checkout, Limits: client.Limits{Attempts: 1}})
		s.must(err)
		ids = append(ids, id)
	}
	p := s.bus.Prefix()
	testenv.Until(t, "both steps to be queued", func() bool {
		signals, _ := s.bus.Subjects(t.Context(), p.QueueStream(), p.Subject("signal", ">"))
		return len(signals) == len(ids)
	})

	js, err := jetstream.New(s.bus.Conn())
	s.must(err)
	content, err := js.Stream(t.Context(), p.ContentStream())
	s.must(err)
	answerReads := func(answer bool) {
		config := content.CachedInfo().Config
		config.AllowDirect = answer
		_, err := js.UpdateStream(t.Context(), config)
		s.must(err)
	}
	answerReads(false)
	var refused sync.Map
	w := roleworkers.New(s.bus, roleworkers.Options{Workspace: "git", StateDir: t.TempDir(), OnError: func(id string, err error) {
		if errors.Is(err, bus.ErrFull) {
			refused.Store(id, nil)
		}
	}})
	w.Agents(roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{Content: "done"}, nil
	}))
	testbus.Run(s, w.Run)
	for _, id := range ids {
		testenv.Until(t, "the worker to tell of the full disk", func() bool {
			s.must(s.bus.Conn().Publish("$RONDO.fault", []byte("no space left on device")))
			_, ok := refused.Load(id)
			return ok
		})
	}
	answerReads(true)
	for _, id := range ids {
		s.expect(id, "done", 0)
	}
}

package unattended

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// slackText keeps text from being a link or a mention in Slack, and from ending the code
// block or span that keeps it from being formatted.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func bodyOf(n registry.Notice, workflow, page string) []byte {
	happened := map[schemas.Status]string{
		schemas.Waiting: "is waiting", schemas.Paused: "is paused (" + n.Reason + ")",
		schemas.Completed: "has completed", schemas.Failed: "has failed", schemas.Cancelled: "was cancelled",
	}[n.Status]
	lines := []string{fmt.Sprintf("Thread %s of `%s` %s.", n.Thread, slackText.Replace(text.Head(workflow, maxReason)), happened)}
	if detail := strings.TrimSpace(n.Detail); detail != "" {
		lines = append(lines, "```\n"+slackText.Replace(detail)+"\n```")
	}
	if page != "" {
		if n.Asker != "" {
			page += "/inbox/" + n.Asker
		} else {
			page += "/threads/" + n.Thread
		}
		lines = append(lines, page)
	}
	body, _ := json.Marshal(map[string]string{ // Strings always encode.
		"text": strings.Join(lines, "\n"), "thread": n.Thread, "workflow": workflow, "status": string(n.Status), "reason": n.Reason, "url": page,
	})
	return body
}

const pageSetting = "page-url"

func (s *Service) settings() store.Table[string] { return store.NewTable[string](s.store, "setting") }

// publishPage tells the moderators that serve no page where one is.
func (s *Service) publishPage(ctx context.Context) error {
	if s.opts.PageURL == "" || s.published {
		return nil
	}
	err := s.settings().Put(ctx, pageSetting, s.opts.PageURL)
	s.published = err == nil
	return err
}

func (s *Service) pageURL(ctx context.Context) (string, error) {
	if s.opts.PageURL != "" {
		return s.opts.PageURL, nil
	}
	page, err := s.settings().Get(ctx, pageSetting)
	return *cmp.Or(page, new("")), err
}

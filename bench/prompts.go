package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const answerSize = 3000

// prompts counts the bytes that two agents are sent while they take turns.
func (b *bench) prompts() error {
	return each(1, []int{10, 20, 40}, func(rounds int, column string) error {
		for _, side := range [][2]string{{"whole chain", "attempts: 1"}, {"sees", "sees: [coder, reviewer]"}, {"session", "session: true"}} {
			err := onSite(b.ctx, func(s *site) error {
				sent, err := b.sendPrompts(s, side[1], rounds)
				b.add(side[0]+", kB sent", column, sent/1000)
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) sendPrompts(s *site, key string, rounds int) (bytes float64, err error) {
	for name, content := range map[string]string{
		"claude": "#!/bin/sh\nexec \"$BENCH\" stand-in sent\n",
		"turns.yaml": fmt.Sprintf(`name: turns
roles:
  coder: {agent: claude, prompt: Write it., %s}
  reviewer: {agent: claude, prompt: Review it., %[1]s}
routes:
  START: coder
  coder: reviewer
  reviewer: [{if: round < maxRounds, to: coder}, {to: END}]
`, key),
	} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o700); err != nil {
			return 0, err
		}
	}
	cmd := s.command(b.program, "run", "turns.yaml", "Add a flag.", "--data", s.data, "--max-rounds", strconv.Itoa(rounds))
	cmd.Env = append(cmd.Env, "PATH="+s.dir, "BENCH="+b.self)
	if _, err := output(cmd); err != nil {
		return 0, err
	}
	sent, err := os.ReadFile(filepath.Join(s.dir, "sent"))
	return float64(len(sent)), err
}

// standIn answers as Claude Code does, and adds its prompt to the file that args names.
func standIn(_ context.Context, args []string) error {
	sent, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer sent.Close()
	if _, err = io.Copy(sent, os.Stdin); err == nil {
		_, err = fmt.Printf(`{"type":"result","session_id":"one","result":%q,"usage":{"output_tokens":1}}`+"\n", strings.Repeat("x", answerSize))
	}
	return err
}

package program

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"time"

	"github.com/rondo/rondo/schemas"
)

// pipeSize is the most that a pipe holds.
const pipeSize = 1 << 20

// pipes carries a program's three streams. Those of os/exec would make the
// program's exit wait for every child that inherited them.
type pipes struct {
	// failed has room for an error from each stream.
	failed chan error
	// drained is closed when all output has been passed on.
	drained chan struct{}

	input        io.Reader
	stdin        *os.File
	outputs      map[*os.File]io.Writer
	ours, theirs []*os.File
}

// openPipes connects cmd. A nil stderr shares the pipe of stdout.
func openPipes(cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) (*pipes, error) {
	p := &pipes{failed: make(chan error, 3), drained: make(chan struct{}), input: stdin, outputs: map[*os.File]io.Writer{}}
	if stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		cmd.Stdin, p.stdin = r, w
		p.ours, p.theirs = append(p.ours, w), append(p.theirs, r)
	}
	for _, to := range []io.Writer{stdout, stderr} {
		if to == nil {
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			p.close()
			return nil, err
		}
		p.outputs[r] = to
		p.ours, p.theirs = append(p.ours, r), append(p.theirs, w)
		if cmd.Stderr = w; cmd.Stdout == nil {
			cmd.Stdout = w
		}
	}
	return p, nil
}

func (p *pipes) start() {
	closeAll(p.theirs)
	if p.input != nil {
		go p.feed() // Never waited for: the reader may block for ever.
	}
	var copies sync.WaitGroup
	for from, to := range p.outputs {
		copies.Go(func() {
			if err := pass(to, from); err != nil {
				p.failed <- err
			}
		})
	}
	go func() {
		copies.Wait()
		close(p.drained)
	}()
}

func (p *pipes) feed() {
	_, err := io.Copy(inputPipe{p.stdin}, p.input)
	if err != nil && !errors.Is(err, errUnread) {
		// The pipe stays open, so the program cannot take half for the whole.
		p.failed <- fmt.Errorf("reading its input: %w", err)
		return
	}
	_ = p.stdin.Close()
}

var errUnread = errors.New("the program does not read its input")

// An inputPipe tells the pipe's errors from those of the reader that feeds it.
type inputPipe struct{ file *os.File }

func (in inputPipe) Write(data []byte) (int, error) {
	n, err := in.file.Write(data)
	if err != nil {
		err = errUnread
	}
	return n, err
}

func pass(to io.Writer, from *os.File) error {
	_, err := io.Copy(to, from)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	// The tree is gone, so the rest of its output is in the pipe. Take that and
	// no more, in case a process that escaped still holds the other end.
	_ = from.SetReadDeadline(time.Now().Add(time.Second))
	rest := make([]byte, pipeSize)
	if n, _ := from.Read(rest); n > 0 {
		_, err := to.Write(rest[:n])
		return err
	}
	return nil
}

// finish passes on the last output of a tree that has been stopped.
func (p *pipes) finish() error {
	for from := range p.outputs {
		_ = from.SetReadDeadline(time.Now()) // Windows has none, but there nothing escapes.
	}
	<-p.drained
	select {
	case err := <-p.failed:
		return err
	default:
		return nil
	}
}

func (p *pipes) close() {
	closeAll(p.theirs)
	closeAll(p.ours)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func same(a, b io.Writer) bool { return a != nil && reflect.ValueOf(a).Comparable() && a == b }

// A limited writer passes on the first limit bytes, and fails at the next.
type limited struct {
	to             io.Writer
	limit, written int
}

func (l *limited) Write(data []byte) (int, error) {
	n, err := l.to.Write(data[:min(len(data), l.limit-l.written)])
	l.written += n
	if err != nil || n == len(data) {
		return n, err
	}
	size := fmt.Sprintf("%d bytes", l.limit)
	if l.limit%(1<<20) == 0 {
		size = fmt.Sprintf("%d MiB", l.limit>>20)
	}
	return n, fmt.Errorf("its output is %w of %s; put large data in a file and pass its name", schemas.ErrLimit, size)
}

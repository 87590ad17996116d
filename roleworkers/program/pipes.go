package program

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	failed       chan error
	copies       sync.WaitGroup
	ours, theirs []*os.File
	input        io.WriteCloser
}

// connect gives cmd its streams. A nil stderr shares the pipe of stdout.
func (p *pipes) connect(cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) (err error) {
	for _, to := range []io.Writer{stdout, stderr} {
		if to == nil {
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		p.ours, p.theirs = append(p.ours, r), append(p.theirs, w)
		if cmd.Stderr = w; cmd.Stdout == nil {
			cmd.Stdout = w
		}
		p.copies.Go(func() {
			if err := pass(to, r); err != nil {
				p.failed <- err
			}
		})
	}
	if stdin != nil {
		p.input, err = cmd.StdinPipe()
	}
	return err
}

func (p *pipes) feed(from io.Reader) {
	_, err := io.Copy(p.input, from)
	// A write fails if the program does not read its input, which it need not.
	if onFile, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || onFile.Op != "write") {
		// The pipe stays open, so the program cannot take half for the whole.
		p.failed <- fmt.Errorf("reading its input: %w", err)
		return
	}
	_ = p.input.Close()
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
	for _, from := range p.ours {
		_ = from.SetReadDeadline(time.Now()) // Windows has none, but there nothing escapes.
	}
	p.copies.Wait()
	select {
	case err := <-p.failed:
		return err
	default:
		return nil
	}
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

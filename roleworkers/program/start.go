package program

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rondo/rondo/workflow"
)

// vet checks the folder beforehand, as the system reports a missing folder and
// a missing program alike.
func (c Command) vet() error {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return workflow.Misconfigured(errors.New("the command is empty; name a program to run"))
	}
	if c.Dir == "" {
		return nil
	}
	info, err := os.Stat(c.Dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", c.Dir)
	}
	if err != nil {
		return workflow.Permanent(fmt.Errorf("cannot run %s there: %w; give a folder that exists on this worker", c.Argv[0], err))
	}
	return nil
}

// startError says how to mend a program that did not start.
func startError(cmd *exec.Cmd, err error) error {
	name, path := cmd.Args[0], cmd.Path
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(cmd.Dir, path))
	}
	info, statErr := os.Stat(path)
	var why string
	switch {
	case errors.Is(err, exec.ErrDot), errors.Is(err, exec.ErrNotFound) && statErr == nil && !info.IsDir():
		why = fmt.Sprintf("it is not found in PATH; for the file in this folder, write ./%s", name)
	case errors.Is(err, exec.ErrNotFound) && strings.Contains(name, " "):
		why = "it is not found in PATH; no shell is used, so give the program and each argument as separate words"
	case errors.Is(err, exec.ErrNotFound):
		why = "it is not found in PATH; install it on this worker, or give its full path"
	case errors.Is(err, fs.ErrNotExist) && statErr == nil:
		why = interpreterFault(path)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		why = fmt.Sprintf("%s is not found; correct the path", path)
	case statErr == nil && info.IsDir():
		why = "it is a folder; name a program"
	case errors.Is(err, fs.ErrPermission):
		why = fmt.Sprintf("permission denied; make it executable with: chmod +x %s", path)
	case errors.Is(err, syscall.ENOEXEC):
		why = "it is not a program for this machine; if it is a script, begin it with a #! line or put its interpreter before it"
	default:
		return fmt.Errorf("cannot run %q: %w", name, err)
	}
	return workflow.Misconfigured(fmt.Errorf("cannot run %q: %s", name, why))
}

// interpreterFault explains "no such file" about a file that is there.
func interpreterFault(path string) string {
	var line string
	if file, err := os.Open(path); err == nil {
		line, _ = bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
		_ = file.Close()
	}
	interpreter, isScript := strings.CutPrefix(line, "#!")
	switch {
	case !isScript:
		return "its loader is not found; build it for this machine"
	case strings.HasSuffix(line, "\r\n"):
		return "its #! line ends in CRLF; save it with LF line ends"
	}
	return fmt.Sprintf("its interpreter %q is not found; install that, or correct the #! line", strings.TrimSpace(interpreter))
}

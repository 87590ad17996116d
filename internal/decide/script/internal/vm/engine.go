package vm

import (
	"embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"modernc.org/quickjs"
)

// preludeFile is the file name of the prelude's stack frames.
const preludeFile = "<rondo>"

//go:embed js/*.js
var preludeFiles embed.FS

var prelude struct {
	once sync.Once
	code []byte
	err  error
}

// Version names the JavaScript engine.
func Version() string { return "quickjs " + quickjs.Version() }

// wrap makes a function of a script's body without moving any line. The outer
// function holds what differs between the scripts of one thread, and the inner
// one lets the body declare those names for itself.
func wrap(body string) string {
	return "(function({agent,ask,event,phase,workflow,args}){return async function(){" + body + "\n}})"
}

// Check compiles a script's body in this process, and runs none of it.
func Check(body string) error {
	vm, err := quickjs.NewVM()
	if err != nil {
		return err
	}
	defer vm.Close()
	vm.SetMemoryLimit(uintptr(DefaultLimits.Memory))
	_, err = vm.Compile(wrap(body), quickjs.EvalGlobal)
	return err
}

// Line returns the line of a body at which an error of Check points.
func Line(err error, body string) int {
	if e, ok := errors.AsType[*quickjs.Error](err); ok {
		return min(max(e.LineNumber, 1), strings.Count(strings.TrimRight(body, "\n"), "\n")+1)
	}
	return 1
}

// preludeSource joins the files under js into one function of the host function.
// Each file exports one function, and boot is the one that calls the others.
// The parameters keep those globals safe from a script that assigns to them.
func preludeSource() string {
	var source strings.Builder
	source.WriteString("'use strict';(function(host,{Error,TypeError,RangeError,Promise,Map,Set,String}){")
	files, _ := preludeFiles.ReadDir("js") // Embedded files are always there.
	for _, file := range files {
		data, _ := preludeFiles.ReadFile("js/" + file.Name())
		for line := range strings.Lines(string(data)) {
			if !strings.HasPrefix(line, "import ") {
				source.WriteString(strings.TrimPrefix(line, "export "))
			}
		}
	}
	source.WriteString("return boot(host)})(globalThis.host,globalThis)")
	return source.String()
}

// boot makes the VM, and leaves s.enter as the only way into the prelude.
func (s *script) boot() error {
	vm, err := quickjs.NewVM()
	if err != nil {
		return err
	}
	s.vm = vm
	s.guard.attach(vm, s.Limits.Memory)
	prelude.once.Do(func() { prelude.code, prelude.err = s.guard.compile(preludeFile, preludeSource()) })
	if err := errors.Join(prelude.err, vm.RegisterHostFunc("host", s.host)); err != nil {
		return err
	}
	if s.enter, err = vm.EvalBytecodeValue(prelude.code); err != nil {
		return err
	}
	s.guard.connect("readStack", "onRejection")
	_, err = vm.Eval("delete globalThis.host; delete globalThis.readStack; delete globalThis.onRejection", quickjs.EvalGlobal)
	return err
}

func (s *script) close() {
	s.guard.stop("it was closed")
	s.feeding.Wait()
	if s.vm != nil {
		s.enter.Free()
		s.guard.detach()
		_ = s.vm.Close()
	}
}

// notify calls one of the prelude's entries, none of which runs the script's own
// code or throws.
func (s *script) notify(entry string, args ...any) {
	s.guard.copies++
	defer func() { s.guard.copies-- }()
	s.run(entry, args...)
}

func (s *script) run(entry string, args ...any) {
	_, err := s.enter.Call(quickjs.UndefinedValue, append([]any{entry}, args...)...)
	s.check(err)
}

// define compiles a script and gives it to the prelude under its reference.
func (s *script) define(in *Input) error {
	code, err := s.guard.compile(in.Path, wrap(in.Body))
	if err != nil {
		return fmt.Errorf("%s:%d: %w", in.Path, Line(err, in.Body), err)
	}
	function, err := s.vm.EvalBytecodeValue(code)
	if err != nil {
		return err
	}
	defer function.Free()
	s.bodies[in.Path] = in.Body
	s.notify("define", in.Reference, function)
	return nil
}

// drain runs promise jobs until none is left.
func (s *script) drain() {
	for s.running() {
		jobs, err := s.vm.ExecutePendingJobs()
		if s.check(err); jobs == 0 {
			return
		}
	}
}

// check ends the script for an error that got past the prelude.
func (s *script) check(err error) {
	if err != nil && s.running() {
		s.end = &End{Error: fmt.Sprintf("%s: %v", s.Path, err)}
	}
}

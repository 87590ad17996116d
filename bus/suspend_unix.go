//go:build unix

package bus

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// handOverOnSuspend makes Ctrl-Z give up the embedded bus before it stops the process.
// It lasts as long as the process, since Go cannot give SIGTSTP its default action back.
var handOverOnSuspend = sync.OnceFunc(func() {
	if signal.Ignored(syscall.SIGTSTP) {
		return
	}
	suspend := make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	go suspendOn(suspend)
})

func suspendOn(suspend <-chan os.Signal) {
	for range suspend {
		continued := make(chan os.Signal, 1)
		signal.Notify(continued, syscall.SIGCONT)
		var resumes []func()
		for f := range openFolders.Range {
			resumes = append(resumes, f.(*folder).pause())
		}
		if len(continued) == 0 && syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
			<-continued
		}
		signal.Stop(continued)
		for _, resume := range resumes {
			resume()
		}
		if len(suspend) > 0 { // A second Ctrl-Z during the hand-over has had its effect.
			<-suspend
		}
	}
}

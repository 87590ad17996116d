package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// ErrFull is wrapped by the error of a write that the bus had no room for, and of a read that
// got no answer while its disk was full. What it acknowledged before is safe.
var ErrFull = errors.New("the bus has no room")

const (
	// diskFaultSubject is where the embedded bus's host tells of a write that its disk
	// refused. The server itself gives such a write no answer.
	diskFaultSubject = "$RONDO.fault"
	// diskPatience is how long a write waits for the embedded bus's disk to take writes again.
	diskPatience = 10 * time.Second
	// faultMemory is how long after a failed write the bus still counts as failing. It is
	// longer than the pauses between a service's tries.
	faultMemory = 15 * time.Second
)

var (
	errDisk        = fmt.Errorf("%w: its disk is full, or takes no writes", ErrFull)
	errSilentWrite = errors.New("the bus does not store writes; if that lasts, see whether a server's disk is full")
)

// A writeFault is a row of failed writes.
type writeFault struct {
	err         error
	first, last time.Time
}

// noteFault warns of the first failed write in a row, and makes Ready fail.
func (b *Bus) noteFault(err error) {
	fault := &writeFault{err, time.Now(), time.Now()}
	if old := b.fault.Load(); old == nil || time.Since(old.last) > faultMemory || errors.Is(old.err, errSilentWrite) && errors.Is(err, ErrFull) {
		b.Logger().Warn("cannot write to the bus", "error", err)
	} else if fault.first = old.first; errors.Is(err, errSilentWrite) {
		fault.err = old.err
	}
	b.fault.Store(fault)
}

// lastingDiskFault returns an error if the embedded bus's disk has refused writes for
// diskPatience, and has done so again after the given time.
func (b *Bus) lastingDiskFault(after time.Time) error {
	if f := b.fault.Load(); f != nil && errors.Is(f.err, errDisk) && f.last.After(after) && f.last.Sub(f.first) > diskPatience {
		return f.err
	}
	return nil
}

// Ready returns an error unless the log answers, and no write has failed lately.
func (b *Bus) Ready(ctx context.Context) error {
	if fault := b.fault.Load(); fault != nil && time.Since(fault.last) < faultMemory {
		return fault.err
	}
	if !b.nc.IsConnected() {
		return errors.New("not connected to the bus")
	}
	if _, err := b.Last(ctx, b.Prefix().LogStream(), b.Prefix().Log("probe")); err != nil {
		return errors.New("the log does not answer")
	}
	return nil
}

// diskError is for the embedded server's report of a write that failed.
func diskError(report string) error {
	return fmt.Errorf("%w (%s); make room, and nothing that was recorded is lost", errDisk, report)
}

// roomError wraps ErrFull around an error that comes of a limit or a full disk, and says which.
func roomError(err error) error {
	const advice = "delete threads with rondo prune or rondo rm, or raise that limit"
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch code := server.ErrorIdentifier(errorCode(err)); {
	case errors.Is(err, ErrFull):
		return err
	case code == server.JSAccountResourcesExceededErr:
		return fmt.Errorf("%w: the NATS account is at its storage limit, max_file (%w); %s", ErrFull, err, advice)
	case code == server.JSInsufficientResourcesErr || code == server.JSStorageResourcesExceededErr:
		return fmt.Errorf("%w: the limit is the server's max_file_store or the account's max_file (%w); %s", ErrFull, err, advice)
	case says("maximum bytes exceeded"):
		return fmt.Errorf("%w: a stream is at its max_bytes (%w); %s with --max-bytes", ErrFull, err, advice)
	case says("maximum messages exceeded"):
		return fmt.Errorf("%w: a stream is at its max_msgs (%w); %s", ErrFull, err, advice)
	case says("no space left") || says("not enough space") || says("disk quota") || says("file too large"),
		says("error creating store"): // Of a stream or a consumer. Only the server's log has the cause.
		return diskError(err.Error())
	}
	return err
}

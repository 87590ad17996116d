package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Stored is a message in a stream.
type Stored struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
	// Swapped says that Swap wrote the message, and Follows is then the sequence of the
	// one before it on its subject. Only Scan is sure to set them.
	Swapped bool   `json:"-"`
	Follows uint64 `json:"-"`
}

type getRequest struct {
	Seq      uint64 `json:"seq,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

const (
	scanBatch = 512
	scanBytes = 2 << 20
)

// Last returns the newest message that matches filter, or nil. It sees every
// acknowledged write.
func (b *Bus) Last(ctx context.Context, stream, filter string) (*Stored, error) {
	return b.get(ctx, stream, getRequest{LastFor: filter})
}

// Next returns the first message that matches filter and follows the sequence
// after, or nil. It sees every acknowledged write.
func (b *Bus) Next(ctx context.Context, stream, filter string, after uint64) (*Stored, error) {
	return b.get(ctx, stream, getRequest{Seq: after + 1, NextFor: filter})
}

// get asks the stream's leader, since a direct get on a replica can miss an acknowledged write.
func (b *Bus) get(ctx context.Context, stream string, request getRequest) (*Stored, error) {
	if !b.Replicated() {
		found, _, err := b.direct(ctx, stream, request)
		if len(found) == 0 {
			return nil, err
		}
		return &found[0], nil
	}
	var answer struct{ Message *Stored }
	err := b.api(ctx, "STREAM.MSG.GET."+stream, request, &answer)
	if errorCode(err) == jetstream.JSErrCodeMessageNotFound {
		return nil, nil
	}
	return answer.Message, err
}

// Scan passes each the messages that match filter and follow the sequence after,
// in order. It needs no consumer. If the bus is Replicated it may stop short of
// the newest writes, but it never leaves a gap.
func (b *Bus) Scan(ctx context.Context, stream, filter string, after uint64, each func(Stored) error) error {
	for {
		batch, more, err := b.direct(ctx, stream, getRequest{Seq: after + 1, NextFor: filter, Batch: scanBatch, MaxBytes: scanBytes})
		if err != nil {
			return err
		}
		for _, msg := range batch {
			if err := each(msg); err != nil {
				return err
			}
			after = msg.Seq
		}
		if !more {
			return nil
		}
	}
}

// direct makes a direct get, of one message or a batch.
func (b *Bus) direct(ctx context.Context, stream string, request getRequest) (found []Stored, more bool, err error) {
	subject := jetstream.DefaultAPIPrefix + "DIRECT.GET." + stream
	data, _ := json.Marshal(request) // It is a plain struct.
	var fault error
	take := func(msg *nats.Msg) (done bool) {
		switch code := status(msg); code {
		case "":
			// In a batch each message names the one before, which shows up any that a route dropped.
			var before uint64
			if len(found) > 0 {
				before = found[len(found)-1].Seq
			}
			stored := Stored{Subject: msg.Header.Get(jetstream.SubjectHeader), Data: msg.Data}
			stored.Seq, fault = strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
			stored.Time, _ = time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
			if follows, err := strconv.ParseUint(msg.Header.Get(jetstream.ExpectedLastSubjSeqHeader), 10, 64); err == nil {
				stored.Swapped, stored.Follows = true, follows
			}
			if request.Batch > 0 && msg.Header.Get(jetstream.LastSequenceHeader) != strconv.FormatUint(before, 10) {
				fault = fmt.Errorf("%w: part of a read from %s was lost", errAgain, stream)
			}
			found = append(found, stored)
			return fault != nil
		case "204": // The end of the batch.
			more = len(found) > 0 && msg.Header.Get("Nats-Num-Pending") != "0"
		case "404":
		default:
			fault = fmt.Errorf("%w: stream %s answered %s %s", errAgain, stream, code, msg.Header.Get("Description"))
		}
		return true
	}
	err = b.retry(ctx, func(ctx context.Context) error {
		found, more, fault = nil, false, nil
		if request.Batch > 0 {
			err := b.requestMany(ctx, subject, data, take)
			return cmp.Or(err, fault)
		}
		msg, err := b.nc.RequestWithContext(ctx, subject, data)
		if err == nil {
			take(msg)
		}
		return cmp.Or(err, fault)
	})
	if err != nil {
		return nil, false, err
	}
	return found, more, nil
}

// Subjects returns the subjects that match filter and hold a message.
func (b *Bus) Subjects(ctx context.Context, stream, filter string) (map[string]uint64, error) {
	var subjects map[string]uint64
	err := b.retry(ctx, func(ctx context.Context) error {
		handle, err := b.js.Stream(ctx, stream)
		if err != nil {
			return err
		}
		info, err := handle.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err == nil {
			subjects = info.State.Subjects
		}
		return err
	})
	return subjects, err
}

// LastSeq returns the last sequence that a stream has given out.
func (b *Bus) LastSeq(ctx context.Context, stream string) (uint64, error) {
	var info jetstream.StreamInfo
	err := b.api(ctx, "STREAM.INFO."+stream, nil, &info)
	return info.State.LastSeq, err
}

// ConsumerInfo returns the state of one of the queue's consumers, or nil if there
// is no such consumer.
func (b *Bus) ConsumerInfo(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	info := new(jetstream.ConsumerInfo)
	err := b.api(ctx, "CONSUMER.INFO."+b.Prefix().QueueStream()+"."+name, nil, info)
	if errorCode(err) == jetstream.JSErrCodeConsumerNotFound {
		return nil, nil
	}
	return info, err
}

// Consumers returns the names of the queue's consumers.
func (b *Bus) Consumers(ctx context.Context) (names []string, err error) {
	for {
		var page struct {
			Total     int
			Consumers []string
		}
		err := b.api(ctx, "CONSUMER.NAMES."+b.Prefix().QueueStream(), map[string]int{"offset": len(names)}, &page)
		if names = append(names, page.Consumers...); err != nil || len(page.Consumers) == 0 || len(names) >= page.Total {
			return names, err
		}
	}
}

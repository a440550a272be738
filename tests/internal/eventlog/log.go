// Package eventlog collects what syncsleuth publishes, for tests on a real cluster.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// A Log reads a pipeline's streams as another team's consumer would, and copies them to a file among the logs.
type Log struct {
	conn *nats.Conn
	file *os.File

	mu       sync.Mutex
	events   []event.Event
	problems []error
}

// Consume reads the streams from their start, until Close.
func Consume(ctx context.Context, url, file string, options ...nats.Option) (log *Log, err error) {
	log = &Log{}
	if log.file, err = os.Create(file); err != nil {
		return nil, err
	}
	if log.conn, err = nats.Connect(url, options...); err != nil {
		return nil, err
	}
	js, err := jetstream.New(log.conn)
	if err != nil {
		return nil, err
	}
	for _, stream := range []string{event.ActivityStream, event.FindingsStream, event.RunsStream} {
		err := cluster.Poll(ctx, func() error {
			consumer, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{})
			if err == nil {
				_, err = consumer.Consume(log.add)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", stream, err)
		}
	}
	return log, nil
}

func (l *Log) add(msg jetstream.Msg) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(l.file, "%s\n", msg.Data())
	if e, err := event.Unmarshal(msg.Data()); err != nil {
		l.problems = append(l.problems, fmt.Errorf("an event on %s: %w", msg.Subject(), err))
	} else {
		l.events = append(l.events, e)
	}
}

// Text returns the events so far, as they are stored.
func (l *Log) Text(t testing.TB) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, err := os.ReadFile(l.file.Name())
	require.NoError(t, err)
	return string(text)
}

// Close returns an error if any event could not be decoded.
func (l *Log) Close() error {
	l.conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(append(l.problems, l.file.Close())...)
}

// DataOf returns the data of the events so far that carry a T, in order. Given types, it keeps only those.
func DataOf[T proto.Message](l *Log, types ...event.Type) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	var found []T
	for _, e := range l.events {
		wanted := len(types) == 0 || slices.Contains(types, e.Type)
		if data, ok := e.Data.(T); ok && wanted {
			found = append(found, data)
		}
	}
	return found
}

package stack

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// natsConfigVariable turns the test binary into nats-server, so that no second binary has to be built.
const natsConfigVariable = "STACK_NATS_CONFIG"

func serveNATS(config string) {
	opts, err := server.ProcessConfigFile(config)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	ns.ConfigureLogger()
	ns.Start()
	ns.WaitForShutdown()
	os.Exit(0)
}

// NATS returns the command for a JetStream server on that address, with more lines for its configuration file. A
// second start finds what the first one stored.
func (s *Stack) NATS(name, address, config string) cluster.Command {
	s.t.Helper()
	self, err := os.Executable()
	require.NoError(s.t, err)
	const format = "server_name: %s\nlisten: %q\njetstream { store_dir: %q, max_file_store: 16GB }\n%s\n"
	file := s.Write(name+".conf", fmt.Sprintf(format, name, address, s.Path(name), config))
	return cluster.Command{Name: name, Path: self, Env: []string{natsConfigVariable + "=" + file}}
}

// Connect waits for NATS to accept a connection, which lasts as long as the test.
func Connect(t *testing.T, url string, opts ...nats.Option) jetstream.JetStream {
	t.Helper()
	var conn *nats.Conn
	cluster.Eventually(t, func() (err error) {
		conn, err = nats.Connect(url, append(opts, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))...)
		return err
	})
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

// Stored makes one attempt to read all that a stream holds now.
func Stored(ctx context.Context, js jetstream.JetStream, name string) ([]event.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	createCtx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	consumer, err := js.CreateConsumer(createCtx, name, jetstream.ConsumerConfig{
		AckPolicy:     jetstream.AckNonePolicy,
		MemoryStorage: true,
		Replicas:      1,
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	// A pull request that a cluster drops is sent again only when it expires, which by default takes 30 s.
	messages, err := consumer.Messages(jetstream.PullExpiry(2 * time.Second))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	defer messages.Stop()
	events := make([]event.Event, consumer.CachedInfo().NumPending)
	for i := range events {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err == nil {
			events[i], err = event.Unmarshal(msg.Data())
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
	}
	return events, nil
}

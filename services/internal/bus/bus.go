// Package bus connects the services to NATS JetStream, creates the streams, and publishes and reads events.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// DefaultURL is where `syncsleuth run` listens unless told otherwise.
const DefaultURL = "nats://127.0.0.1:4222"

// RequestTimeout bounds one attempt at a JetStream request. A request sent during an election is never answered, so
// a short limit and another try recover sooner than a long wait.
const RequestTimeout = 3 * time.Second

// Options says how to reach NATS.
type Options struct {
	// URL is one or more nats://, tls://, ws:// or wss:// addresses, separated by commas. Empty means DefaultURL.
	URL       string
	CredsFile string
	NKeyFile  string
	CAFile    string
	CertFile  string
	KeyFile   string
	// Replicas applies to the streams and buckets that this connection creates. Zero means one.
	Replicas int
	// FailFast returns the first error where a service would retry. It suits a command that a person waits for.
	FailFast bool
	// InProcess, if set, is used in place of URL.
	InProcess *Server
	// Find, if set, returns the embedded server that runs at a URL, which may be empty, or nil if none does.
	Find func(url string) (*Local, error)
}

func (o Options) address() string { return cmp.Or(o.URL, DefaultURL) }

// Bus is a connection to JetStream.
type Bus struct {
	Conn *nats.Conn
	JS   jetstream.JetStream

	replicas int
	failFast bool
	// freeDisk is set for an embedded server. An external server enforces its own storage limit.
	freeDisk func() (uint64, error)
	// opened holds the names of the streams and buckets that have been seen to exist.
	opened  sync.Map
	silence silence
}

// Connect dials until it succeeds or ctx ends, and logs why it cannot. The connection then reconnects for ever.
//
// Replies arrive under _INBOX.<name>, so that a NATS permission can keep one service from reading another's. The name
// is one or more subject tokens: analyzer, notifier, cli, run, or watcher.<cluster>.<partition>.
func Connect(ctx context.Context, name string, opts Options) (*Bus, error) {
	options, err := opts.natsOptions(name)
	if err != nil {
		return nil, err
	}
	b := &Bus{replicas: max(opts.Replicas, 1), failFast: opts.FailFast}
	if server := opts.InProcess; server != nil {
		b.freeDisk = func() (uint64, error) { return freeDisk(server.dir) }
	}
	err = b.Retry(ctx, "connect to NATS at "+withoutCredentials(opts.address()), func(context.Context) error {
		address, key, err := opts.resolveServer()
		if err != nil {
			return err
		}
		b.Conn, err = nats.Connect(address, append(key, options...)...)
		var malformed *url.Error
		if errors.As(err, &malformed) {
			// Its text quotes the URL, password and all.
			return Permanent(errors.New("the URL is malformed"))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	b.JS, err = jetstream.New(b.Conn, jetstream.WithPublishAsyncTimeout(RequestTimeout))
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return b, nil
}

// Close sends what is buffered and closes the connection.
func (b *Bus) Close() { b.Conn.Close() }

func (o Options) natsOptions(name string) ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("syncsleuth." + name),
		nats.CustomInboxPrefix("_INBOX." + name),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// A write buffered through an outage would land long after its sender gave up on it.
		nats.ReconnectBufSize(-1),
		// A frozen server keeps its sockets open. The default pings would take four minutes to notice.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(5 * time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			slog.Warn("lost the connection to NATS, reconnecting", "error", err)
		}),
		nats.ReconnectHandler(func(c *nats.Conn) {
			slog.Info("reconnected to NATS", "server", c.ConnectedAddr())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			slog.Error("NATS reported an error", "error", err)
		}),
	}
	if o.InProcess != nil {
		options = append(options, nats.InProcessServer(o.InProcess.nats))
	}
	credentials, err := o.credentials()
	return append(options, credentials...), err
}

// credentials reads each file once now, because a wrong path would otherwise be retried for ever.
func (o Options) credentials() ([]nats.Option, error) {
	var options []nats.Option
	if o.CredsFile != "" {
		options = append(options, nats.UserCredentials(o.CredsFile))
	}
	if o.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(o.NKeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the NATS NKey %s: %w", o.NKeyFile, err)
		}
		options = append(options, option)
	}
	if o.CAFile != "" {
		options = append(options, nats.RootCAs(o.CAFile))
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("a NATS client certificate needs both --nats-cert and --nats-key")
	}
	if o.CertFile != "" {
		options = append(options, nats.ClientCert(o.CertFile, o.KeyFile))
	}
	for _, option := range options {
		if err := option(&nats.Options{}); err != nil {
			return nil, fmt.Errorf("read the NATS credentials: %w", err)
		}
	}
	return options, nil
}

// withoutCredentials also drops the user name, which is a token when it stands alone.
func withoutCredentials(urls string) string {
	list := strings.Split(urls, ",")
	for i, address := range list {
		if at := strings.LastIndex(address, "@"); at >= 0 {
			scheme, _, found := strings.Cut(address[:at], "://")
			list[i] = address[at+1:]
			if found {
				list[i] = scheme + "://" + list[i]
			}
		}
	}
	return strings.Join(list, ",")
}

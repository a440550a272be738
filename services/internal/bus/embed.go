package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Server is a JetStream server inside this process.
type Server struct {
	nats *server.Server
	log  *serverLog
}

// Embed starts a server that stores under dir. It has no authentication, so listen, a host:port, should be on
// loopback. Port 0 picks a free one. With listen empty, only this process can connect.
func Embed(dir, listen string) (*Server, error) {
	opts := &server.Options{
		ServerName: "syncsleuth",
		JetStream:  true,
		StoreDir:   dir,
		NoSigs:     true,
		DontListen: listen == "",
		// Each stream has its own limit. Left to measure the disk, the server would refuse to create them on a small one.
		JetStreamMaxStore:  1 << 40,
		JetStreamMaxMemory: 64 * mib,
	}
	if listen != "" {
		host, port, err := net.SplitHostPort(listen)
		if err == nil {
			opts.Port, err = strconv.Atoi(port)
		}
		if err != nil {
			return nil, fmt.Errorf("NATS cannot listen on %q: write host:port", listen)
		}
		if opts.Host = host; opts.Port == 0 {
			opts.Port = server.RANDOM_PORT
		}
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	s := &Server{nats: ns, log: &serverLog{}}
	ns.SetLogger(s.log, false, false)
	ns.Start()
	for !ns.ReadyForConnections(50*time.Millisecond) && s.log.fatal.Load() == nil {
	}
	if fatal := s.log.fatal.Load(); fatal != nil {
		s.Close()
		return nil, fmt.Errorf("start the embedded NATS server: %s", *fatal)
	}
	return s, nil
}

// Options connects within the process.
func (s *Server) Options() Options { return Options{InProcess: s.nats} }

// URL is where other processes connect.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Err reports that the server has turned JetStream off, as it does when the disk is full.
func (s *Server) Err() error {
	if s.nats.JetStreamEnabled() {
		return nil
	}
	return errors.New("the embedded NATS server stopped storing: free some space under the data directory and start again")
}

// Close writes everything to disk and stops the server.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog passes the server's log to slog. The server reports a failed start only by logging it as fatal.
type serverLog struct{ fatal atomic.Pointer[string] }

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
func (*serverLog) Errorf(format string, v ...any)  { slog.Error("NATS: " + fmt.Sprintf(format, v...)) }
func (*serverLog) Warnf(format string, v ...any)   { slog.Warn("NATS: " + fmt.Sprintf(format, v...)) }
func (*serverLog) Noticef(format string, v ...any) { slog.Debug("NATS: " + fmt.Sprintf(format, v...)) }
func (*serverLog) Debugf(string, ...any)           {}
func (*serverLog) Tracef(string, ...any)           {}

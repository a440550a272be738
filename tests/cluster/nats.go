package cluster

import (
	"errors"
	"net/netip"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a JetStream server within the test's own process.
type NATS struct{ *server.Server }

// StartNATS returns once the server takes connections. A second start on one folder finds what the first one stored.
func StartNATS(address, dir string) (*NATS, error) {
	listen, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	// JetStream reserves each stream's cap, which a small disk could not cover for several servers.
	s, err := server.NewServer(&server.Options{
		Host: listen.Addr().String(), Port: int(listen.Port()), NoSigs: true, JetStream: true, StoreDir: dir, JetStreamMaxStore: 64 << 30,
	})
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(Patience) {
		s.Shutdown()
		return nil, errors.New("NATS did not start")
	}
	return &NATS{s}, nil
}

// Stop returns once the server has let go of its address and its folder.
func (n *NATS) Stop() {
	n.Shutdown()
	n.WaitForShutdown()
}

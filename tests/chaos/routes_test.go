//go:build chaos

package chaos

import (
	"bufio"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// routes carries the connections between the NATS nodes, and can cut those of any pair. Each node advertises one
// address for all its peers, so the caller is known only by the name in its INFO line.
type routes struct {
	mu    sync.Mutex
	cut   map[pair]bool
	conns map[pair][]net.Conn
}

// pair is the indexes of two nodes, the lower first.
type pair [2]int

func pairOf(a, b int) pair { return pair{min(a, b), max(a, b)} }

var callerName = regexp.MustCompile(`"server_name":"nats-(\d)"`)

// listen returns an address that leads to a node's own.
func (r *routes) listen(t *testing.T, node int, address string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(caller, node, address)
		}
	}()
	return listener.Addr().String()
}

func (r *routes) forward(caller net.Conn, node int, address string) {
	defer caller.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(caller, server)
		caller.Close()
	}()
	lines := bufio.NewReader(caller)
	for known := false; !known; {
		line, err := lines.ReadBytes('\n')
		if name := callerName.FindSubmatch(line); name != nil {
			from, _ := strconv.Atoi(string(name[1]))
			if known = r.admit(pairOf(from, node), caller); !known {
				return
			}
		}
		if _, failed := server.Write(line); err != nil || failed != nil {
			return
		}
	}
	_, _ = io.Copy(server, lines)
}

func (r *routes) admit(p pair, conn net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[p] = append(r.conns[p], conn)
	return !r.cut[p]
}

func (r *routes) setCut(p pair, cut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut[p] = cut
	for _, conn := range r.conns[p] {
		conn.Close()
	}
	delete(r.conns, p)
}

// cutRoutes parts a NATS node from one or both of the others. Its clients can still reach it.
func (s *system) cutRoutes(m *replica, peers int) (restore func()) {
	node := slices.Index(s.groups["nats"], m)
	set := func(cut bool) {
		for n := range peers {
			s.routes.setCut(pairOf(node, (node+1+n)%natsNodes), cut)
		}
	}
	set(true)
	return func() { set(false) }
}

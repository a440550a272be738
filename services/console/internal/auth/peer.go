package auth

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
)

type peerKey struct{}

// ConnContext lets a Guard ask which user of this host made a connection. Give it to the http.Server.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, sync.OnceValue(func() string {
		peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
		local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
		return socketOwner(peer, local)
	}))
}

// peerUID returns the id of the user who made a request's loopback connection. It is empty where the system does not
// say, which is everywhere but on Linux.
func peerUID(r *http.Request) string {
	if lookUp, ok := r.Context().Value(peerKey{}).(func() string); ok {
		return lookUp()
	}
	return ""
}

// socketOwner finds the established socket from one address to another in the kernel's tables.
func socketOwner(from, to netip.AddrPort) string {
	// A table is not read atomically, so a row can be missed while other sockets close.
	for range 3 {
		if from.Addr().Is4() && to.Addr().Is4() {
			if uid := findSocket("/proc/net/tcp", tableAddress(from, 4), tableAddress(to, 4)); uid != "" {
				return uid
			}
		}
		if uid := findSocket("/proc/net/tcp6", tableAddress(from, 16), tableAddress(to, 16)); uid != "" {
			return uid
		}
	}
	return ""
}

// tableAddress writes the last size bytes of an address as the tables do: in 32-bit words of the host's byte order.
func tableAddress(address netip.AddrPort, size int) string {
	ip := address.Addr().As16()
	var text strings.Builder
	for i := len(ip) - size; i < len(ip); i += 4 {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(ip[i:]))
	}
	return fmt.Sprintf("%s:%04X", &text, address.Port())
}

func findSocket(table, from, to string) (uid string) {
	const established, uidColumn = "01", 7
	file, err := os.Open(table)
	if err != nil {
		return ""
	}
	defer file.Close()
	wanted := " " + from + " " + to + " " + established + " "
	for rows := bufio.NewScanner(file); rows.Scan(); {
		if row := rows.Text(); strings.Contains(row, wanted) {
			if columns := strings.Fields(row); len(columns) > uidColumn {
				return columns[uidColumn]
			}
		}
	}
	return ""
}

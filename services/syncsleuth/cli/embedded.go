package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

// withEmbeddedNATS calls run with the NATS flags pointing at a server in this process, and cancels cmd's context if
// that server fails. An empty dir means a temporary one, and an empty listen no port.
func (g *globals) withEmbeddedNATS(cmd *cobra.Command, dir, listen string, run func() error) (err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "syncsleuth"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	release, err := datadir.Claim(dir)
	if err != nil {
		return err
	}
	defer release()
	server, err := bus.Embed(dir, listen)
	if err != nil && strings.Contains(err.Error(), "listen") {
		return fmt.Errorf("%w\nChoose another address with --nats-listen, or use the server that is there with --nats-url", err)
	} else if err != nil {
		return err
	}
	defer server.Close()
	if listen != "" {
		slog.Info("started NATS", "url", server.URL(), "data", dir)
		if host, _, _ := net.SplitHostPort(listen); host != "localhost" && !net.ParseIP(host).IsLoopback() {
			slog.Warn("the embedded NATS server asks for no credentials, and listens beyond loopback", "address", listen)
		}
	}

	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	go func() {
		select {
		case <-server.Failed():
			cancel()
		case <-ctx.Done():
		}
	}()
	cmd.SetContext(ctx)
	g.nats = server.Options()
	err = run()
	return cmp.Or(server.Err(), err)
}

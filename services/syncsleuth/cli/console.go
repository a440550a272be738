package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

// consoleOff is the value of --console-listen that keeps `run` from starting a console.
const consoleOff = "off"

func newConsoleCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve the pages, the API and MCP",
		Long: `Serve the pages, the API and MCP from what the other services have published.

On loopback it admits only you, through a sign-in link. On any other address it needs console.oidc,
console.proxy or console.extension in the configuration. Replicas give the same answers.`,
		Example: `  syncsleuth console --nats-url nats://nats:4222
  syncsleuth console --config syncsleuth.yaml --console-listen :8484`,
		Args: onlyFlags,
	}
	g.serviceFlags(cmd)
	c := g.consoleFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Connecting to NATS can take for ever, and must not hide settings that are unsafe.
		cfg, err := g.loadConfig()
		if err != nil {
			return err
		}
		if err := console.Check(cfg.Console, c.listen); err != nil {
			return err
		}
		return g.serve(cmd, "console", func(ctx context.Context, s service) error {
			return c.run(ctx, cmd, console.Options{Bus: s.Bus, Config: s.Config, Ready: s.Ready})
		})
	}
	cmd.AddCommand(newConsoleLinkCommand(), newConsoleExtensionCommand())
	return cmd
}

func newConsoleLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link",
		Short: "Print the link that signs you in to the console that you run",
		Example: `  syncsleuth console link
  kubectl -n syncsleuth exec statefulset/syncsleuth -- syncsleuth console link`,
		Args: onlyFlags,
	}
	address := cmd.Flags().String("console-url", "", "`URL` of the console (default http://"+consoleurl.DefaultListen+")")
	dataDir := cmd.Flags().String("data-dir", "", "data `directory` of 'syncsleuth run'")
	dir := cmd.Flags().String("console-dir", "", "`directory` that the console was given")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		local, err := datadir.FindConsole(cmp.Or(*dir, *dataDir), *address)
		if err != nil {
			return err
		}
		if local == nil {
			return errors.New("you run no console there, or it signs people in through OIDC or a proxy\n" +
				"Start 'syncsleuth run' or 'syncsleuth console', or say where it is with --console-url or --data-dir")
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), console.SignInLink(local.URL, local.Token))
		return err
	}
	return cmd
}

func newConsoleExtensionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "extension",
		Short:   "Print the JavaScript that adds a status panel and a tab to Argo CD",
		Example: "  syncsleuth console extension --file /tmp/extensions/extension-syncsleuth.js",
		Args:    onlyFlags,
	}
	file := cmd.Flags().String("file", "", "write to this `file`, as an init container with no shell must")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *file != "" {
			return os.WriteFile(*file, []byte(console.ExtensionScript()), 0o644)
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), console.ExtensionScript())
		return err
	}
	return cmd
}

// consoleFlags holds what the commands that serve a console share.
type consoleFlags struct {
	g      *globals
	listen string
	dir    string
	// serve is --serve, of the commands that can also end without a console.
	serve bool
}

func (g *globals) consoleListenFlag(cmd *cobra.Command) *consoleFlags {
	c := &consoleFlags{g: g}
	cmd.Flags().StringVar(&c.listen, "console-listen", consoleurl.DefaultListen,
		"`address` of the console; port 0 picks a free one")
	return c
}

// consoleFlags declares the flags of a console that is a service.
func (g *globals) consoleFlags(cmd *cobra.Command) *consoleFlags {
	c := g.consoleListenFlag(cmd)
	cmd.Flags().StringVar(&c.dir, "console-dir", "",
		"`directory` for the console's index and token (default one in the data directory, or in the user's cache)")
	_ = cmd.MarkFlagDirname("console-dir")
	return c
}

// alongside runs a console for as long as the other services run. One that nobody asked for never stops them.
func (c *consoleFlags) alongside(
	ctx context.Context, cmd *cobra.Command, s service, others func(context.Context) error,
) error {
	if c.listen == consoleOff {
		return others(ctx)
	}
	cfg := s.Config.Current().Console
	askedFor := cmd.Flags().Changed("console-listen") || !cfg.IsLocal() || cfg.Extension != nil
	group, ctx := errgroup.WithContext(ctx)
	consoleCtx, stop := context.WithCancel(ctx)
	group.Go(func() error {
		defer stop()
		return others(ctx)
	})
	group.Go(func() error {
		err := c.run(consoleCtx, cmd, console.Options{Bus: s.Bus, Config: s.Config})
		if err != nil && !askedFor {
			slog.Warn("going on without the console; give it a --console-dir, or set --console-listen off", "error", err)
			return nil
		}
		return err
	})
	return group.Wait()
}

// run serves a console that is a service, and says where. The link is for a terminal only, since anything else may be
// a log.
func (c *consoleFlags) run(ctx context.Context, cmd *cobra.Command, opts console.Options) error {
	return c.start(ctx, cmd, opts, func(address, link string) {
		if link == "" {
			slog.Info("serving the console", "url", address)
			return
		}
		slog.Info("serving the console", "url", address, "sign_in", "syncsleuth console link --console-url "+address)
		if termtext.IsTerminal(cmd.ErrOrStderr()) {
			fmt.Fprintf(cmd.ErrOrStderr(), "\nOpen the console: %s\n\n", link)
		}
	})
}

// start listens, leaves the token where this user's commands find it, and serves until ctx ends. The link that it
// passes to listening is empty if a provider or a proxy signs people in.
func (c *consoleFlags) start(
	ctx context.Context, cmd *cobra.Command, opts console.Options, listening func(address, link string),
) (err error) {
	cfg := opts.Config.Current().Console
	if opts.Listener, err = c.open(cmd, cfg); err != nil {
		return err
	}
	defer opts.Listener.Close()
	address := localAddress(opts.Listener)
	dir, release, err := c.lockDir(address)
	if err != nil {
		return err
	}
	defer release()
	opts.Dir, opts.Version, opts.Token = dir, c.g.version, rand.Text()
	link := ""
	if cfg.IsLocal() {
		withdraw, err := datadir.AnnounceConsole(dir, datadir.Console{URL: address, Token: opts.Token})
		if err != nil {
			return err
		}
		defer withdraw()
		link = console.SignInLink(address, opts.Token)
	} else {
		address = cmp.Or(cfg.URL, address)
	}
	listening(address, link)
	return console.Run(ctx, opts)
}

// open listens at --console-listen, or on a free port if nothing depends on the default one and it is taken.
func (c *consoleFlags) open(cmd *cobra.Command, cfg config.Console) (net.Listener, error) {
	if err := console.Check(cfg, c.listen); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", c.listen)
	if err != nil && !cmd.Flags().Changed("console-listen") && cfg.IsLocal() && cfg.Extension == nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nChoose another address with --console-listen", err)
	}
	return listener, nil
}

// localAddress returns the URL at which this host reaches a listener.
func localAddress(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

// lockDir takes --console-dir, or else a directory in the user's cache. A console on a port that it will not get again
// has a temporary one.
func (c *consoleFlags) lockDir(address string) (dir string, release func(), err error) {
	remove := func() {}
	_, port, _ := net.SplitHostPort(c.listen)
	switch dir = c.dir; {
	case dir != "":
	case c.g.nats.InProcess != nil || !strings.HasSuffix(address, ":"+port):
		dir, err = os.MkdirTemp("", "syncsleuth-console")
		remove = func() { _ = os.RemoveAll(dir) }
	default:
		dir, err = os.UserCacheDir()
		dir = filepath.Join(dir, "syncsleuth", "console", event.Hash(c.g.nats.URL, c.g.dataDir, address))
	}
	if err != nil {
		return "", nil, fmt.Errorf("give --console-dir: %w", err)
	}
	unlock, err := datadir.Lock(dir)
	if err != nil {
		remove()
		return "", nil, fmt.Errorf("--console-dir: %w", err)
	}
	return dir, func() { unlock(); remove() }, nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

// tokenVariable has no flag, since other users can read a command line.
const tokenVariable = "SYNCSLEUTH_CONSOLE_TOKEN"

// backendFlags is the flags that say where a command asks: in NATS, or a console.
type backendFlags struct {
	*globals
	consoleURL, tokenFile string
}

// backendFlags declares them for cmd and its subcommands.
func (g *globals) backendFlags(cmd *cobra.Command) *backendFlags {
	b := &backendFlags{globals: g}
	g.natsFlags(cmd)
	b.declareConsole(cmd)
	return b
}

func (b *backendFlags) declareConsole(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&b.consoleURL, "console-url", "", "`URL` of a console to ask in place of NATS")
	flags.StringVar(&b.tokenFile, "console-token-file", "",
		"`file` with the token for --console-url (default $"+tokenVariable+", or that of the console that you run)")
}

// onCommandLine reports whether a flag has a value that did not come from its environment variable.
func onCommandLine(value, variable string) bool {
	return value != "" && value != strings.TrimSpace(os.Getenv(variable))
}

// usesConsole lets the command line win over the environment, and a console over NATS if the environment has both.
func (b *backendFlags) usesConsole() (bool, error) {
	wantsNATS := onCommandLine(b.nats.URL, "SYNCSLEUTH_NATS_URL")
	if wantsNATS && onCommandLine(b.consoleURL, "SYNCSLEUTH_CONSOLE_URL") {
		return false, errors.New("give --console-url or --nats-url, and not both")
	}
	return b.consoleURL != "" && !wantsNATS, nil
}

// open connects to the backend. Warnings go to cmd's standard error.
func (b *backendFlags) open(ctx context.Context, cmd *cobra.Command) (backend.Backend, error) {
	if console, err := b.usesConsole(); err != nil {
		return nil, err
	} else if console {
		return b.dialConsole(ctx, cmd)
	}
	connection, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	warn := func(text string) { cmd.PrintErrln(termtext.Clean(text)) }
	return backend.NATS{Bus: connection, User: userName(), Warn: warn}, nil
}

// with calls run with the backend.
func (b *backendFlags) with(cmd *cobra.Command, run func(context.Context, backend.Backend) error) error {
	opened, err := b.open(cmd.Context(), cmd)
	if err != nil {
		return err
	}
	defer opened.Close()
	return withQueryHint(run(cmd.Context(), opened))
}

func (b *backendFlags) dialConsole(ctx context.Context, cmd *cobra.Command) (*consoleapi.Client, error) {
	address, token, err := b.consoleAndToken()
	if err != nil {
		return nil, err
	}
	client, err := consoleapi.Dial(address, token)
	if err != nil {
		return nil, err
	}
	behind, err := client.Behind(ctx)
	if errors.Is(err, consoleapi.ErrUnauthenticated) {
		return nil, fmt.Errorf("%w\nGive a token that it takes in %s or --console-token-file. "+
			"For the console of 'syncsleuth run', be its user and pass its --data-dir", err, tokenVariable)
	}
	if behind {
		cmd.PrintErrln("The console is catching up or is cut off from NATS, so this may be out of date.")
	}
	return client, err
}

// consoleAndToken finds a token by itself only for a console that this user runs at that address now.
func (b *backendFlags) consoleAndToken() (address, token string, _ error) {
	token = os.Getenv(tokenVariable)
	if b.tokenFile != "" {
		text, err := os.ReadFile(b.tokenFile)
		if err != nil {
			// The name is left out, in case it is the token itself.
			return "", "", fmt.Errorf("read --console-token-file: %w", errors.Unwrap(err))
		}
		token = strings.TrimPrefix(string(text), "\ufeff")
	}
	token = strings.TrimSpace(token)
	switch {
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", "", errors.New("the console's token must be one word of ASCII, without Bearer before it")
	case token == "" && b.tokenFile != "":
		return "", "", errors.New("--console-token-file is empty")
	case token != "":
		return b.consoleURL, token, nil
	}
	local, err := datadir.FindConsole(b.dataDir, b.consoleURL)
	if local == nil {
		return b.consoleURL, "", err
	}
	return local.URL, local.Token, nil
}

// userName is what a write through NATS records. A container's user often has only a number.
func userName() string {
	if me, err := user.Current(); err == nil && me.Username != "" {
		return me.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

func isNotFound(err error) bool {
	return errors.As(err, new(query.NotFoundError)) || errors.As(err, new(consoleapi.NotFoundError))
}

// withQueryHint adds the command that helps when the wrong NATS was asked.
func withQueryHint(err error) error {
	if errors.Is(err, query.ErrNoAnalyzer) {
		return fmt.Errorf("%w; 'syncsleuth doctor' says more", err)
	}
	return err
}

// ifNotFound adds a hint to an error that says that something was not found.
func ifNotFound(err error, hint string) error {
	if isNotFound(err) {
		return fmt.Errorf("%w; %s", err, hint)
	}
	return err
}

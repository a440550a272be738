// Command syncsleuth explains what Argo CD did to your tests, jobs and Applications, with the proof and the fix.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/syncsleuth/syncsleuth/services/syncsleuth/cli"
)

// version is set by a release build, with -ldflags "-X main.version=…".
var version string

func main() {
	// Nothing reads the heap profile, but the NATS server links it in, and its tables take memory in every process.
	runtime.MemProfileRate = 0
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. The second then has its usual effect.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, version, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/syncsleuth/cli"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

var (
	scale       = flag.Float64("scale", 1, "multiply the fleet and the amount of work by this")
	rounds      = flag.Int("rounds", 3, "how often to measure the throughput, of which the median counts")
	environment = flag.String("env", "",
		"set these variables for each service, such as \"GOGC=200 GOMAXPROCS=1\"")
	profiles = flag.String("profiles", "",
		"write each service's CPU and heap profile to this directory; the memory figures are then too high")
)

func scaled(n int) int { return max(int(float64(n)**scale), 1) }

// roleVariable turns the test binary into one of the roles, so that a baseline runs as a process like the services.
const roleVariable = "BENCH_ROLE"

var roles = map[string]func(ctx context.Context, args []string) error{
	"relay":    relay,
	"profile":  profiled,
	"informer": informer,
}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		if err := role(context.Background(), os.Args[1:]); err != nil {
			panic(err)
		}
		return
	}
	stack.Main(m)
	if len(rows) > 0 {
		fmt.Printf("\n%s, %d cores, %s, scale %g\n\n", processor(), runtime.NumCPU(), runtime.Version(), *scale)
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "MEASURE\tSYNCSLEUTH\tBASELINE\tTARGET\t\n%s\n", strings.Join(rows, "\n"))
		table.Flush()
	}
}

func asRole(t *testing.T, name, role string, args ...string) cluster.Command {
	self, err := os.Executable()
	require.NoError(t, err)
	return cluster.Command{Name: name, Path: self, Args: args, Env: []string{roleVariable + "=" + role}}
}

// profiled is syncsleuth with the profiler on. Its first argument is the prefix of the profiles' file names.
func profiled(ctx context.Context, args []string) error {
	cpu, err := os.Create(args[0] + ".cpu")
	if err != nil {
		return err
	}
	heap, err := os.Create(args[0] + ".heap")
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	stopped, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	// The service keeps running after SIGTERM, so that its state is still in the heap profile.
	go cli.Main(ctx, "", args[1:], nil, os.Stdout, os.Stderr)
	<-stopped.Done()
	runtime.GC()
	return pprof.WriteHeapProfile(heap)
}

func profilePath(t *testing.T, name string) string {
	dir, err := filepath.Abs(*profiles)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(dir, 0o750))
	return filepath.Join(dir, t.Name()+"-"+name)
}

// rows is the table that is printed at the end.
var rows []string

// report adds a figure that has a target.
func report(t *testing.T, measure, ours, baseline, target string, met bool) {
	result := "MISSED"
	if met {
		result = "met"
	}
	note(t, measure, ours, baseline, target+"\t"+result)
}

// note adds a row to the table.
func note(t *testing.T, measure, ours, baseline, target string) {
	if !strings.Contains(target, "\t") {
		target += "\t"
	}
	row := strings.Join([]string{measure, ours, baseline, target}, "\t")
	rows = append(rows, row)
	t.Log(strings.ReplaceAll(row, "\t", " | "))
}

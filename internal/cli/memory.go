package cli

import (
	"errors"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"runtime/pprof"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

const (
	minMemory = 1 << 20
	// overhead is what the process may take beyond --memory before it collects garbage harder.
	overhead = 256 << 20
	// garbageRoom is the least garbage that may gather between two collections.
	garbageRoom = 32 << 20
	// firstPercent is the GC percent that lets the smallest heap grow by twice garbageRoom.
	firstPercent = 100 * 2 * garbageRoom / smallestHeap
	// smallestHeap is the least heap size that Go's collector reckons with.
	smallestHeap = 4 << 20
)

// size is a flag in bytes, written like 256MB.
type size int64

func (s *size) String() string { return bytesText(int64(*s)) }
func (s *size) Type() string   { return "SIZE" }

func (s *size) Set(text string) error {
	binary := strings.NewReplacer("KB", "KIB", "MB", "MIB", "GB", "GIB", "TB", "TIB").Replace(strings.ToUpper(text))
	n, err := humanize.ParseBytes(binary)
	if err != nil || n < minMemory || n > math.MaxInt64/2 {
		return errors.New("write it like 256MB or 2GB, and no less than 1MB")
	}
	*s = size(n)
	return nil
}

// withTuningFlags adds --memory and --cpuprofile to a command that runs pipelines.
func (a *app) withTuningFlags(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.Var(&a.memory, "memory", "how much of the pipelines' state stays in memory; the rest is on disk")
	profile := flags.String("cpuprofile", "", "write a CPU profile to `FILE`")
	flags.Lookup("cpuprofile").Hidden = true
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		tuneCollector(int64(a.memory))
		if *profile == "" {
			return run(command, args)
		}
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return run(command, args)
	}
	return command
}

// tuneCollector leaves alone what GOGC and GOMEMLIMIT have set.
func tuneCollector(memory int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory + overhead)
	}
	if os.Getenv("GOGC") == "" {
		// The first collection waits longer. If it came while the store opens, Badger's
		// table would get used pages, and clearing those takes 20 MB even in an idle hub.
		debug.SetGCPercent(firstPercent)
		runtime.AddCleanup(new(*int), paceCollector, firstPercent)
	}
}

// paceCollector sets when the next collection comes, and runs again after it. Events
// make garbage fast beside a small live heap, so Go's own rule, to collect when
// the heap has doubled, would collect all the time; with large state it would
// take twice the memory. The heap may grow by garbageRoom, or by half if that is more.
func paceCollector(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := int(max(50, 100*garbageRoom/max(live[0].Value.Uint64(), smallestHeap)))
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), paceCollector, percent)
}

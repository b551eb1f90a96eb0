package torture

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

var soak = flag.Duration("soak", 5*time.Second, "how long one process runs; from 20m on, its use must be flat")

// usage is what the process holds at one moment, in the order of gauges.
type usage [4]float64

// A gauge may rise by its slack. That of the disk is one of Badger's logs, which come and go whole.
var gauges = [len(usage{})]struct {
	name  string
	slack float64
}{{"anonymous memory (MB)", 16}, {"allocated disk (MB)", 64}, {"goroutines", 15}, {"descriptors", 8}}

func (c *client) measure() usage {
	process := fmt.Sprint("/proc/", c.hub.process.Process.Pid)
	status, err := os.ReadFile(process + "/status")
	harness.Must(c.t, err)
	descriptors, err := os.ReadDir(process + "/fd")
	harness.Must(c.t, err)
	metrics, err := c.fetch(http.MethodGet, "/metrics", nil, nil)
	harness.Must(c.t, err)
	number := func(text []byte, name string) float64 {
		n, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + `\s+(\d+)`).FindSubmatch(text)[1]), 64)
		harness.Must(c.t, err)
		return n
	}
	var allocated int64
	harness.Must(c.t, filepath.WalkDir(c.hub.path("disk/data"), func(path string, _ fs.DirEntry, err error) error {
		var file syscall.Stat_t
		if syscall.Stat(path, &file) == nil { // it may have been removed just now
			allocated += file.Blocks * 512
		}
		return err
	}))
	return usage{number(status, "RssAnon:") / (1 << 10), float64(allocated) / (1 << 20), number(metrics, "go_goroutines"), float64(len(descriptors))}
}

func median(samples []usage) (middle usage) {
	for gauge := range middle {
		samples = slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return cmp.Compare(a[gauge], b[gauge]) })
		middle[gauge] = samples[len(samples)/2][gauge]
	}
	return middle
}

// rise judges the gauges from number first on.
func rise(before, after usage, first int) (err error) {
	for i := first; i < len(gauges); i++ {
		if after[i] > before[i]+gauges[i].slack {
			err = errors.Join(err, fmt.Errorf("%s went from %.0f to %.0f", gauges[i].name, before[i], after[i]))
		}
	}
	return err
}

// replayAndLeave hangs up on some of its replays.
func replayAndLeave(c *client) error {
	c.pause(min(*soak, 20*time.Second))
	response, err := c.send(http.MethodPost, "/api/v1/pipelines/"+pipelines[c.random.IntN(len(pipelines))]+"/replay",
		http.Header{"Content-Type": {"application/json"}}, []byte("{}"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if c.oneIn(2) {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return err
}

func TestALongRunLeaksNothing(t *testing.T) {
	t.Parallel()
	h := newHub(t, "2m")
	r := newRun(t, h, fmt.Sprint("-soak ", *soak))
	h.start("256MB")
	h.awaitReady()
	meter, random := r.newClient(r.ctx, r.ctx, "meter"), dice("reloads")
	idle := meter.measure()

	r.addClients()
	r.addReader("replayer", replayAndLeave)
	var samples []usage
	for end := time.Now().Add(*soak); time.Now().Before(end) && !t.Failed(); time.Sleep(time.Second) {
		if samples = append(samples, meter.measure()); len(samples) == 2 || random.IntN(10) == 0 {
			h.reload()
		}
		if len(samples)%120 == 0 {
			t.Logf("memory, disk, goroutines and descriptors: %.0f", median(samples[len(samples)-120:]))
		}
	}
	if err := r.finish().check(); err != nil {
		t.Error(err)
	}
	const goroutinesAndDescriptors = 2
	r.await(func() error { return rise(idle, meter.measure(), goroutinesAndDescriptors) })
	if *soak < 20*time.Minute {
		return
	}

	// The first quarter fills the topics up to their retention.
	quarter := func(n int) usage { return median(samples[(n-1)*len(samples)/4 : n*len(samples)/4]) }
	table, after := []string{"idle, the medians of the four quarters, and idle again:"}, meter.measure()
	for i, gauge := range gauges {
		table = append(table, fmt.Sprintf("%-22s %5.0f", gauge.name, []float64{idle[i], quarter(1)[i], quarter(2)[i], quarter(3)[i], quarter(4)[i], after[i]}))
	}
	t.Log(strings.Join(table, "\n"))
	harness.Must(t, rise(quarter(2), quarter(4), 0))
}

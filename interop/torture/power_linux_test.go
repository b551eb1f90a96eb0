package torture

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

var cuts = flag.Int("cuts", 5, "how often the power is cut")

// disk is an ext4 file system in an image. The image has only what the kernel has
// written to the device, so a copy of it is what a power cut would leave.
type disk struct {
	t            *testing.T
	image, point string
	mounted      bool
}

func newDisk(t *testing.T, point string) *disk {
	d := &disk{t: t, image: filepath.Join(t.TempDir(), "image"), point: point}
	harness.Run(t, exec.Command(harness.Need(t, "mkfs.ext4"), "-q", "-m", "0", d.image, "1G"))
	if err := d.mount(); err != nil {
		t.Skipf("this needs the privilege to mount a loop device: %v", err)
	}
	t.Cleanup(func() {
		if d.mounted {
			d.unmount()
		}
	})
	return d
}

// mount turns off the writes that ext4 makes by the clock, and the flushes, which would only sync the image.
// Discarding keeps the image small. The loop device is freed when it is unmounted.
func (d *disk) mount() error {
	said, err := exec.Command("mount", "-o", "loop,commit=600,noinit_itable,nobarrier,discard", d.image, d.point).CombinedOutput()
	if d.mounted = err == nil; err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

func (d *disk) unmount() {
	harness.Run(d.t, exec.Command("umount", d.point))
	d.mounted = false
}

// traffic gives the device's counters, which stand still while nothing is written to it.
func (d *disk) traffic() string {
	device := harness.Run(d.t, exec.Command("findmnt", "--noheadings", "--output", "SOURCE", d.point))[0]
	counters, err := os.ReadFile(filepath.Join("/sys/block", filepath.Base(device), "stat"))
	harness.Must(d.t, err)
	return string(counters)
}

// cutPower goes on from a copy. One that was made during a write shows no single moment, and is made again.
func (d *disk) cutPower() {
	const inFlight = 8 // among the counters
	for still := false; !still; {
		before := d.traffic()
		harness.Run(d.t, exec.Command("cp", "--sparse=always", d.image, d.image+".copy"))
		still = d.traffic() == before && strings.Fields(before)[inFlight] == "0"
	}
	d.unmount()
	harness.Must(d.t, os.Rename(d.image+".copy", d.image))
	harness.Must(d.t, d.mount())
}

// Some kills leave the power on, so that a process also starts from writes that are yet to be lost.
func TestPowerCutsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	h := newHub(t, "forever")
	d := newDisk(t, h.path("disk"))
	r := newRun(t, h, fmt.Sprint("-cuts ", *cuts))
	const control = "cuts that lost the unsynced control"
	killed := 0
	r.torture(*cuts*3/2, func() {
		if killed++; killed%3 == 2 {
			return
		}
		unsynced := fmt.Append(nil, killed)
		harness.Must(t, os.WriteFile(h.path("disk/control"), unsynced, 0o644))
		d.cutPower()
		r.count("cuts")
		if left, _ := os.ReadFile(h.path("disk/control")); !bytes.Equal(left, unsynced) {
			r.count(control)
		}
	})
	if r.counts[control] == 0 {
		t.Error("no cut lost the control, which was never synced: this method shows nothing here")
	}
}

package kafka

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// Each of these tests chains three groups whose members come and go, and checks
// that every event comes out once. Their cases for the KIP-848 protocol skip,
// as it is not offered.
func TestFranzGoPassesItsOwnTests(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "kgo.test")
	harness.Run(t, exec.Command("go", "test", "-c", "-vet=off", "-o", binary, "github.com/twmb/franz-go/pkg/kgo"))
	for _, name := range []string{"TestGroupETL", "TestTxnEtl"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(binary, "-test.v", "-test.run", "^"+name+"$")
			cmd.Env = append(cmd.Environ(), "KGO_SEEDS="+startBroker(t).addr, "KGO_TEST_RF=1", "KGO_TEST_RECORDS=50000")
			printed := strings.Join(harness.Run(t, cmd), "\n")
			for _, variant := range []string{"range", "cooperative-sticky", "cooperative-sticky/static"} {
				if !strings.Contains(printed, "--- PASS: "+name+"/"+variant+" ") {
					t.Errorf("%s did not run:\n%s", variant, printed)
				}
			}
		})
	}
}

package archive

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/weir/weir/interop/internal/harness"
)

// farSide is what a connector talks to.
type farSide struct {
	settings    string
	secret      string
	stop, start func()
}

// folder is out of reach while a file stands in its place.
func folder(t *testing.T) farSide {
	link, dir := filepath.Join(t.TempDir(), "archive"), t.TempDir()
	point := func(target string) func() {
		return func() { harness.Must(t, errors.Join(os.Symlink(target, link+".new"), os.Rename(link+".new", link))) }
	}
	point(dir)()
	return farSide{fmt.Sprintf("url: %q", "file://"+link), "no secret", point(os.DevNull), point(dir)}
}

// azurite keeps its blobs in memory, so a proxy in front of it is stopped instead.
func azurite(t *testing.T) farSide {
	account := harness.StartAzurite(t)
	client, err := container.NewClientFromConnectionString(account.ConnectionString(), "archive", nil)
	harness.Must(t, err)
	_, err = client.Create(t.Context(), nil)
	harness.Must(t, err)
	proxy := harness.StartProxy(t, account.Address)
	connection := strings.Replace(account.ConnectionString(), account.Address, proxy.Address, 1)
	return farSide{fmt.Sprintf("url: azblob://archive/weir, connection_string: %q", connection), account.Key, proxy.Stop, func() { proxy.Start(t) }}
}

func seaweedFS(t *testing.T) farSide {
	weed, dir := harness.Installed(t, "archive", "seaweedfs/bin/weed"), t.TempDir()
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-master.peers=none",
		"-volume.max=20", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0", "-s3", "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(dir, "f"), "-s3.localSocket=" + filepath.Join(dir, "s"),
	}
	urls := map[string]string{}
	for _, role := range []string{"master", "volume", "filer", "s3"} {
		port := harness.FreePort(t)
		args, urls[role] = append(args, "-"+role+".port="+port, "-"+role+".port.grpc="+harness.FreePort(t)), "http://127.0.0.1:"+port
	}
	var server *harness.Process
	start := func() {
		cmd := exec.Command(weed, args...)
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), harness.AWSEnvironment()...) // whose keys it then demands
		server = harness.Launch(t, cmd)
		harness.Eventually(t, func() error {
			server.MustBeRunning(t)
			return ask(http.MethodGet, urls["s3"]+"/healthz")
		})
	}
	start()
	harness.Must(t, ask(http.MethodPost, urls["filer"]+"/buckets/archive/"))
	return farSide{
		fmt.Sprintf(`url: "s3://archive/a b+c", endpoint: %q, region: %s, access_key_id: %s, secret_access_key: %s`, urls["s3"], harness.AWSRegion, harness.AWSKey, harness.AWSSecret),
		harness.AWSSecret, func() { server.Kill() }, start,
	}
}

func ask(method, url string) error {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if reply.Body.Close(); reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", url, reply.Status)
	}
	return nil
}

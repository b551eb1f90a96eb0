package harness

import (
	"encoding/base64"
	"net"
	"os/exec"
	"testing"
)

// Azurite is an emulated Azure storage account, with blobs only.
type Azurite struct {
	*Process
	Account, Key string
	Address      string // host:port
}

// StartAzurite starts an empty account on loopback, which ends with the test.
func StartAzurite(t *testing.T) *Azurite {
	t.Helper()
	port := FreePort(t)
	key := base64.StdEncoding.EncodeToString([]byte("for tests only"))
	a := &Azurite{Account: "weir", Key: key, Address: "127.0.0.1:" + port}
	cmd := exec.Command(Need(t, "node"), Installed(t, "azurite", "node_modules/azurite/dist/src/blob/main.js"),
		"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Environ(), "AZURITE_ACCOUNTS="+a.Account+":"+a.Key)
	a.Process = Launch(t, cmd)
	Eventually(t, func() error {
		a.MustBeRunning(t)
		conn, err := net.Dial("tcp", a.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return a
}

// URL is the address of the account's blob service.
func (a *Azurite) URL() string { return "http://" + a.Address + "/" + a.Account }

// ConnectionString is what Azure's storage clients take.
func (a *Azurite) ConnectionString() string {
	return "DefaultEndpointsProtocol=http;AccountName=" + a.Account + ";AccountKey=" + a.Key + ";BlobEndpoint=" + a.URL()
}

package harness

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The static credentials and the region that tests give to AWS SDKs. moto takes any.
const (
	AWSKey    = "AKIAWEIRTEST"
	AWSSecret = "moto-takes-any-secret"
	AWSRegion = "us-east-1"
)

// Moto starts a stand-in for S3, SQS, SNS and Kinesis, and gives its host and port.
// It keeps its data in memory, so an outage is played by a [Proxy] in front of it.
func Moto(t *testing.T) string {
	t.Helper()
	port := FreePort(t)
	cmd := exec.Command(Installed(t, "moto", "bin/moto_server"), "--host", "127.0.0.1", "--port", port)
	// Python's SDK takes even an empty profile for a name.
	isProfile := func(v string) bool { return strings.HasPrefix(v, "AWS_PROFILE=") }
	cmd.Env = slices.DeleteFunc(append(cmd.Environ(), AWSEnvironment()...), isProfile)
	server, address := Launch(t, cmd), "127.0.0.1:"+port
	Eventually(t, func() error {
		server.MustBeRunning(t)
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return address
}

// AWSEnvironment holds the static credentials, and keeps an SDK from looking for any others.
func AWSEnvironment() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + AWSKey, "AWS_SECRET_ACCESS_KEY=" + AWSSecret, "AWS_REGION=" + AWSRegion,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_PROFILE=", "AWS_SESSION_TOKEN=",
	}
}

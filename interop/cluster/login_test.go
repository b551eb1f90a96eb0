package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/interop/internal/harness"
)

// secureKafka has a port for anyone, which brokers uses, and one that needs TLS and a login.
type secureKafka struct {
	brokers
	secureAddr, cert string
}

func startSecureKafka(t *testing.T) secureKafka {
	harness.Need(t, "openssl")
	folder, port, secure := t.TempDir(), harness.FreePort(t), harness.FreePort(t)
	kafka := newKafka(t, port, "secure", folder, port, harness.FreePort(t), secure)
	return secureKafka{brokers{kafka}.start(t), "127.0.0.1:" + secure, filepath.Join(folder, "cert.pem")}
}

// admit gives a user the ACLs that docs/guides/cluster.md lists, and no others.
func (k secureKafka) admit(t *testing.T, user, prefix string) {
	admin := kadm.NewClient(k.client(t))
	if mechanism, is := map[string]kadm.ScramMechanism{"scram-sha-256": kadm.ScramSha256, "scram-sha-512": kadm.ScramSha512}[user]; is {
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: user + "-password"}})
		harness.Must(t, err)
		harness.Must(t, altered.Error())
	}
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics(prefix).Operations(kadm.OpCreate, kadm.OpRead, kadm.OpWrite, kadm.OpAlterConfigs),
		kadm.NewACLs().Topics(prefix + "weir.").Operations(kadm.OpDelete),
		kadm.NewACLs().Groups(prefix + "weir.").Operations(kadm.OpRead),
		kadm.NewACLs().TransactionalIDs(prefix + "weir.").Operations(kadm.OpWrite),
	} {
		results, err := admin.CreateACLs(t.Context(), acls.Allow("User:"+user).ResourcePatternType(kadm.ACLPatternPrefixed))
		harness.Must(t, err)
		for _, result := range results {
			harness.Must(t, result.Err)
		}
	}
	harness.Eventually(t, func() error {
		mine := kadm.NewACLs().TransactionalIDs(prefix + "weir.").Allow().AllowHosts().Operations().ResourcePatternType(kadm.ACLPatternPrefixed)
		found, err := admin.DescribeACLs(t.Context(), mine)
		if err == nil && len(found[0].Described) == 0 {
			err = fmt.Errorf("the broker does not know the ACLs of %s yet", user)
		}
		return err
	})
}

const loginSection = `
kafka:
  brokers: [%q]
  prefix: %s
  tls: {ca: %q}
  sasl: {mechanism: %[4]s, user: %[4]s, password: %[4]s-password}
sources:
  till: {generate: {count: 20, fields: {shop: $n, item: '"tea"', n: $n, at: 1700000000}}, to: sales}
`

// logIn is the test of a mechanism, whose user has the same name.
func (k secureKafka) logIn(mechanism string) func(*testing.T, site) {
	return func(t *testing.T, s site) {
		k.admit(t, mechanism, s.prefix)
		file := func(total string) string {
			return fmt.Sprintf(loginSection, k.secureAddr, s.prefix, k.cert, mechanism) + fmt.Sprintf(salesFile, "true", total)
		}
		p := newProcess(t, file("sum(n)")).finish("--no-flush")
		p.Define("%s", file("max(n)"))
		p.weir("replay", "weir.yaml", "daily", "--apply")
		p.Define("%s", strings.Replace(file("max(n)"), "partitions: 4", "partitions: 4, retention: 30d", 1))
		if log := p.finish().Log.Tail(); strings.Contains(log, "-password") || strings.Contains(log, `"WARN"`) {
			t.Error("the log has a warning, or the password")
		}
		s.follow(t, "totals").expect(t, total("tea", 19))

		with := func(right, wrong string) *process {
			return newProcess(t, strings.Replace(file("max(n)"), right, wrong, 1))
		}
		with("-password", "-guess").refuses(1, "refuse this client", "run", "weir.yaml")
		with(s.prefix, "other-").refuses(1, "uthoriz", "run", "weir.yaml")
		with(fmt.Sprintf("{ca: %q}", k.cert), "{}").refuses(1, "certificate", "replay", "weir.yaml", "daily")
	}
}

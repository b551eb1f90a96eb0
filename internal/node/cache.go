package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/durable"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

// clusters says where each namespace's topics are, in a folder that is only a cache.
type clusters map[string]*plan.Kafka

// clustersOf gives nil for plans whose topics are in the data folder.
func clustersOf(plans []*plan.Plan) (clusters, error) {
	all := clusters{}
	for i, p := range plans {
		if (p.Kafka == nil) != (plans[0].Kafka == nil) {
			return nil, api.Errorf(api.Invalid,
				"one file keeps its topics on Kafka and another does not: run each with a data folder of its own")
		}
		all[p.Namespace] = p.Kafka
		if p.Kafka == nil {
			continue
		}
		for _, other := range plans[:i] {
			if topic := commonTopic(p, other); topic != "" && p.Kafka.Same(other.Kafka) {
				return nil, api.Errorf(api.Invalid,
					"the namespaces %q and %q would share the Kafka topic %q: give each file a `prefix:` of its own",
					other.Namespace, p.Namespace, topic)
			}
		}
	}
	if plans[0].Kafka == nil {
		return nil, nil
	}
	return all, nil
}

// commonTopic gives the first topic that both plans have, or "".
func commonTopic(a, b *plan.Plan) string {
	for _, name := range slices.Sorted(maps.Keys(a.Topics)) {
		if b.Topics[name] != nil {
			return name
		}
	}
	return ""
}

func (c clusters) String() string {
	var names []string
	for _, kafka := range c {
		names = append(names, kafka.String())
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " and ")
}

// at gives the namespaces that are in the given cluster. Settings that it leaves out are taken from the stored ones.
func (c clusters) at(given *plan.Kafka) clusters {
	found := clusters{}
	for name, known := range c {
		if known.Same(given) {
			merged := *given
			merged.TLS, merged.SASL = cmp.Or(given.TLS, known.TLS), cmp.Or(given.SASL, known.SASL)
			merged.Replicas, merged.Session = cmp.Or(given.Replicas, known.Replicas), cmp.Or(given.Session, known.Session)
			found[name] = &merged
		}
	}
	return found
}

func (f folder) clustersFile() string { return filepath.Join(string(f), "kafka.json") }

// clusters gives what the folder remembers, or nil if it is no cache.
func (f folder) clusters() (c clusters, err error) {
	encoded, err := os.ReadFile(f.clustersFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(encoded, &c)
	}
	if err == nil && (len(c) == 0 || slices.Contains(slices.Collect(maps.Values(c)), nil)) {
		err = errors.New("it names no cluster")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w; the folder is only a cache, so it may be deleted",
			f.clustersFile(), err)
	}
	return c, nil
}

func (f folder) mustNotBeHub() error {
	if _, err := os.Stat(f.store()); err == nil {
		return api.Errorf(api.Conflict,
			"%s holds topics of its own, so it cannot be a cache for Kafka: name another folder with --data", f)
	}
	return nil
}

// markCache makes the folder a cache of these clusters, or checks that it is none if they are nil.
// What it holds of another cluster does no harm, as the log tells them apart.
func (f folder) markCache(to clusters) error {
	if to == nil {
		known, err := f.clusters()
		if known != nil {
			return api.Errorf(api.Conflict, "%s is a cache for %s: give --kafka, or name another folder with --data",
				f, known)
		}
		return err
	}
	if err := f.mustNotBeHub(); err != nil {
		return err
	}
	public := clusters{} // without passwords
	for name, kafka := range to {
		public[name] = new(*kafka)
		if kafka.SASL != nil {
			public[name].SASL = &kafkaclient.SASL{Mechanism: kafka.SASL.Mechanism, User: kafka.SASL.User}
		}
	}
	encoded, err := json.MarshalIndent(public, "", "  ")
	if err != nil {
		return err
	}
	return durable.Replace(f.clustersFile(), 0o600, func(file *os.File) error {
		_, err := file.Write(encoded)
		return err
	})
}

// IsCacheOf reports whether a data folder is a cache of a cluster.
func IsCacheOf(dir string, kafka *plan.Kafka) bool {
	known, _ := folder(dir).clusters()
	return len(known.at(kafka)) > 0
}

// connectToKafka uses the data folder if a run has made it the namespace's cache, and else a temporary one.
func connectToKafka(ctx context.Context, o Options, namespace string, create bool) (c *Conn, err error) {
	var here clusters
	if f := folder(o.Dir); f != "" {
		known, err := f.clusters()
		if err = cmp.Or(err, f.mustNotBeHub()); err != nil {
			return nil, err
		}
		here = known.at(o.Kafka)
		if known != nil && len(here) == 0 {
			return nil, api.Errorf(api.Conflict,
				"%s is a cache for %s, and not for %s: leave out either --data or --kafka", f, known, o.Kafka)
		}
	}
	if namespace == "" && len(here) == 1 {
		namespace = slices.Collect(maps.Keys(here))[0]
	}
	temporary := here[namespace] == nil
	if temporary {
		if namespace, err = findNamespace(ctx, o.Kafka, namespace, create); err != nil {
			return nil, err
		}
		if o.Dir, err = os.MkdirTemp("", "weir-"); err != nil {
			return nil, err
		}
		here = clusters{namespace: o.Kafka}
	}
	if c, err = connectToFolder(o, namespace, true); err == nil {
		c.clusters, c.temporary = here, temporary
	}
	return c, err
}

// findNamespace asks the brokers, so that a mistyped name or prefix creates nothing there.
func findNamespace(ctx context.Context, kafka *plan.Kafka, name string, create bool) (string, error) {
	options, err := logOptions(kafka)
	if err != nil {
		return "", err
	}
	known, err := kafkalog.Namespaces(ctx, options)
	switch {
	case err != nil:
		return "", err
	case len(known) == 0 && create:
		name = cmp.Or(name, defaultNamespace)
		if !plan.IsName(name) || strings.Contains(name, ".") {
			return "", api.Errorf(api.Invalid, "%q is not a valid namespace", name)
		}
		return name, nil
	case len(known) == 0:
		return "", api.Errorf(api.NotFound,
			"there is no Weir data in %s: run a file there first, or give its --kafka-prefix", kafka)
	case name != "":
		return name, service.MustKnow("namespace", known, name)
	case len(known) > 1:
		return "", api.Errorf(api.Invalid, "%s has the namespaces %s: pick one with --namespace",
			kafka, strings.Join(known, ", "))
	}
	return known[0], nil
}

package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
)

// withKafkaFlags adds the flags that name a cluster.
func (a *app) withKafkaFlags(command *cobra.Command) *cobra.Command {
	flags := command.PersistentFlags()
	flags.StringSliceVar(&a.kafka, "kafka", nil, "the topics are on the Kafka brokers at `HOST:PORT,...`")
	flags.StringVar(&a.kafkaPrefix, "kafka-prefix", "", "start all names on Kafka with `PREFIX`")
	return command
}

func (a *app) checkKafkaFlags(command *cobra.Command) (err error) {
	switch given := command.Flags().Changed; {
	case given("kafka") && len(a.kafka) == 0:
		return errors.New("--kafka needs a host and a port, such as kafka:9092")
	case a.hub != "" && (given("kafka") || given("kafka-prefix")):
		return errors.New("--hub takes the place of --kafka and --kafka-prefix")
	case a.kafkaPrefix != "":
		if err := plan.CheckKafkaPrefix(a.kafkaPrefix); err != nil {
			return fmt.Errorf("--kafka-prefix: %w", err)
		}
	}
	for i, broker := range a.kafka {
		a.kafka[i] = strings.TrimSpace(broker)
	}
	kafkaclient.Settings{Brokers: a.kafka}.Check(func(_, format string, args ...any) {
		err = fmt.Errorf("--kafka: "+format, args...)
	})
	return err
}

func errLonePrefix() error {
	return mistakef("--kafka-prefix is for --kafka, or for a file with a kafka section")
}

// connectOptions leaves out the default data folder if that has nothing to do with the cluster.
func (a *app) connectOptions() (node.Options, error) {
	o := a.options()
	o.Kafka = a.cluster
	switch {
	case o.Kafka == nil && len(a.kafka) > 0:
		o.Kafka = &plan.Kafka{Settings: kafkaclient.Settings{Brokers: a.kafka}, Prefix: a.kafkaPrefix}
	case o.Kafka == nil && a.kafkaPrefix != "":
		return o, errLonePrefix()
	}
	if o.Kafka != nil && !a.dataGiven && !node.IsCacheOf(o.Dir, o.Kafka) {
		o.Dir = ""
	}
	return o, nil
}

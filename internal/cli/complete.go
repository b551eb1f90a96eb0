package cli

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/pipelines"
)

// completionTimeout is how long a shell waits for the names that a hub has.
const completionTimeout = 2 * time.Second

// fileCommands are those whose FILE is a Weir file. They take other names from that file, and the rest from the hub.
var fileCommands = []string{"run", "check", "test", "replay", "build", "token"}

// complete has shells complete each argument and flag under command by the word that stands for it in the
// help, such as TOPIC.
func (a *app) complete(command *cobra.Command) {
	if command.ValidArgsFunction == nil && command.Runnable() {
		command.ValidArgsFunction = func(
			command *cobra.Command, args []string, typed string,
		) ([]string, cobra.ShellCompDirective) {
			return a.completions(command, placeholder(command.Use, len(args)))(command, args, typed)
		}
	}
	for _, flags := range []*pflag.FlagSet{command.Flags(), command.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			_ = command.RegisterFlagCompletionFunc(flag.Name, a.flagCompletions(command, flag)) // one that has its own keeps it
		})
	}
	for _, child := range command.Commands() {
		a.complete(child)
	}
}

// placeholder gives the word for an argument in a line like "publish TOPIC [FILE...]".
func placeholder(use string, index int) string {
	arguments, _, _ := strings.Cut(use, " -")
	words := strings.Fields(arguments)[1:]
	if strings.Contains(arguments, "...") {
		index = min(index, len(words)-1)
	}
	if index >= len(words) {
		return ""
	}
	return strings.Trim(words[index], "[].")
}

func (a *app) flagCompletions(command *cobra.Command, flag *pflag.Flag) cobra.CompletionFunc {
	switch flag.Name {
	case "only", "except":
		if command.Name() == "test" {
			return a.inFiles((*plan.Plan).TestNames)
		}
		return a.inFiles((*plan.Plan).PartNames)
	case "log":
		return among("plain", "json")
	case "log-level":
		return among("debug", "info", "warn", "error")
	case "format":
		return among("jsonl", "json", "csv", "tsv", "parquet", "lines")
	case "group":
		return a.inHub(groupNames)
	case "ca", "output":
		return anyFile
	}
	word, _ := pflag.UnquoteUsage(flag)
	return a.completions(command, word)
}

func (a *app) completions(command *cobra.Command, word string) cobra.CompletionFunc {
	if slices.Contains(fileCommands, command.Name()) {
		switch word {
		case "FILE":
			return cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
		case "PIPELINE":
			return a.inFiles((*plan.Plan).PipelineNames)
		case "TOPIC":
			return a.inFiles(func(p *plan.Plan) []string { return slices.Sorted(maps.Keys(p.Topics)) })
		case "POLICY":
			return a.inFiles(func(p *plan.Plan) []string {
				return namesOf(p.Access, func(policy plan.Policy) string { return policy.Name })
			})
		}
	}
	switch word {
	case "FILE":
		return anyFile
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "PLACE":
		return among(api.Earliest, api.Latest)
	case "TOPIC":
		return a.inHub(topicNames)
	case "GROUP":
		return a.inHub(groupNames)
	case "QUEUE":
		return a.inHub(queueNames)
	case "PIPELINE":
		return a.inHub(partNames(status.Pipeline))
	case "PART":
		return a.inHub(partNames(status.Pipeline, status.Sink), queueNames)
	}
	return cobra.NoFileCompletions
}

func anyFile(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// among offers fixed words, and leaves it to the shell to pick those that fit what has been typed.
func among(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// inFiles offers names from the arguments that are Weir files with no mistakes.
func (a *app) inFiles(names func(*plan.Plan) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (found []string, _ cobra.ShellCompDirective) {
		for _, f := range filesAt(args) {
			if text, err := f.read(); err == nil {
				if p, _ := pipelines.Load(f.Path, text, a.options().Language(os.LookupEnv)); p != nil {
					found = append(found, names(p)...)
				}
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

type hubNames func(context.Context, api.Namespace) ([]string, error)

// inHub offers names from where the command would go. A hub that is absent, slow or refusing has none.
func (a *app) inHub(lists ...hubNames) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) (found []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		a.dataGiven = command.Flags().Changed("data")
		_ = a.ask(ctx, func(namespace api.Namespace) error {
			found = nil
			for _, list := range lists {
				names, err := list(ctx, namespace)
				if err != nil {
					return err
				}
				found = append(found, names...)
			}
			return nil
		})
		// Clients name groups. A shell's script would take a line break for the end of a name, and may expand the rest.
		found = slices.DeleteFunc(found, func(name string) bool { return !plan.IsName(name) })
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func topicNames(ctx context.Context, namespace api.Namespace) ([]string, error) {
	topics, err := namespace.Topics(ctx)
	return namesOf(topics, func(topic api.Topic) string { return topic.Name }), err
}

func groupNames(ctx context.Context, namespace api.Namespace) ([]string, error) {
	groups, err := namespace.Groups(ctx)
	return namesOf(groups, func(group api.Group) string { return group.Name }), err
}

func queueNames(ctx context.Context, namespace api.Namespace) ([]string, error) {
	queues, err := namespace.Queues(ctx)
	return namesOf(queues, func(queue api.Queue) string { return queue.Name }), err
}

func partNames(roles ...status.Role) hubNames {
	return func(ctx context.Context, namespace api.Namespace) ([]string, error) {
		all, err := namespace.Status(ctx)
		parts := slices.DeleteFunc(all.Parts, func(part status.Part) bool { return !slices.Contains(roles, part.Role) })
		return namesOf(parts, func(part status.Part) string { return part.Name }), err
	}
}

func namesOf[T any](all []T, name func(T) string) (names []string) {
	for _, one := range all {
		names = append(names, name(one))
	}
	return names
}

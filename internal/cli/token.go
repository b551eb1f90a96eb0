package cli

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
)

// tokenRequest is what weir token is asked for.
type tokenRequest struct {
	policy, topic, publisher string
	life                     api.Duration
	asConnection             bool
	limited                  bool // a topic or a life is given, which a plain key cannot express
}

func (a *app) tokenCommand() *cobra.Command {
	request := tokenRequest{life: api.Duration(24 * time.Hour)}
	command := &cobra.Command{
		Use:   "token FILE POLICY",
		Short: "Print a token or connection string, or revoke a publisher",
		Long: `Print a Shared Access Signature, signed with the first key of a policy in FILE.

It is for the address in the file's listen, or for that of --hub. No hub is asked.`,
		Args: argCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			plans, err := a.load(file{Path: args[0]})
			if err != nil {
				return err
			}
			flags := command.Flags()
			emptyTopic := flags.Changed("topic") && request.topic == ""
			emptyPublisher := flags.Changed("publisher") && request.publisher == ""
			if emptyTopic || emptyPublisher {
				return mistakef("--topic or --publisher is empty: leave it out for a token that is not limited by it")
			}
			request.policy, request.limited = args[1], request.topic != "" || flags.Changed("ttl")
			text, err := a.issue(plans[0], request)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, text)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.topic, "topic", "", "make it good for `TOPIC` alone")
	flags.StringVar(&request.publisher, "publisher", "", "make it good only for sending to the topic as `NAME`")
	flags.Var(&request.life, "ttl", "make it expire after this `DURATION`, such as 30d")
	flags.BoolVar(&request.asConnection, "connection-string", false,
		"print a connection string; it holds the key itself, unless --topic or --ttl is given")
	command.AddCommand(a.revokeCommand(), a.resumeCommand(), a.revokedCommand())
	return a.withNamespaceFlags(command)
}

func (a *app) issue(p *plan.Plan, request tokenRequest) (string, error) {
	policy, err := request.check(p)
	if err != nil {
		return "", err
	}
	connection, err := a.endpoint(p)
	if err != nil {
		return "", err
	}
	uri := "sb://" + connection.Host + "/" + request.topic
	if request.publisher != "" {
		uri += "/" + access.Publishers + "/" + request.publisher
	}
	token := access.Sign(uri, policy.Name, policy.Keys[0], time.Now().Add(time.Duration(request.life)))
	switch {
	case !request.asConnection:
		return token, nil
	case request.limited:
		connection.Token, connection.Topic = token, request.topic
	case strings.Contains(policy.Keys[0], ";"):
		return "", mistakef(`the key of %q has a ";", which a connection string cannot hold: `+
			`give --ttl, or change the key`, policy.Name)
	default:
		connection.Policy, connection.Key = policy.Name, policy.Keys[0]
	}
	return connection.Text(), nil
}

// check finds the policy, and refuses to make a token that the hub would reject.
func (o tokenRequest) check(p *plan.Plan) (policy plan.Policy, err error) {
	var names []string
	for _, policy := range p.Access {
		names = append(names, policy.Name)
	}
	i := slices.Index(names, o.policy)
	switch {
	case len(names) == 0:
		return policy, mistakef(`the file has no "access", so its hub needs no token`)
	case i < 0:
		return policy, mistakef("there is no policy %q: choose among %s", o.policy, strings.Join(names, ", "))
	}
	policy = p.Access[i]
	switch {
	case o.life < api.Duration(time.Second):
		return policy, mistakef("--ttl must be at least 1s")
	case o.topic != "" && len(policy.Topics) > 0 && !slices.Contains(policy.Topics, o.topic):
		return policy, mistakef("the policy %q is not for the topic %q, but for %s",
			o.policy, o.topic, strings.Join(policy.Topics, ", "))
	case o.publisher == "":
		return policy, nil
	case o.topic == "":
		return policy, mistakef("--publisher needs --topic")
	case !policy.Send && !policy.Manage:
		return policy, mistakef("the policy %q does not have the right send, so it can have no publishers", o.policy)
	}
	return policy, access.CheckPublisher(o.publisher)
}

// endpoint is where clients reach the namespace.
func (a *app) endpoint(p *plan.Plan) (access.Connection, error) {
	switch {
	case a.hub != "":
		address, err := a.hubURL()
		if err != nil {
			return access.Connection{}, err
		}
		return access.Connection{Host: address.Host, Plain: address.Scheme == "http"}, nil
	case p.Listen == nil:
		return access.Connection{Host: p.Namespace + ".localhost", Plain: true}, nil
	}
	host, port, _ := net.SplitHostPort(cmp.Or(p.Listen.AMQP, p.Listen.HTTP, p.Listen.Kafka)) // only AMQP clients connect to it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return access.Connection{Host: net.JoinHostPort(host, port), Plain: p.Listen.TLS == nil}, nil
}

func (a *app) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke TOPIC PUBLISHER",
		Short: "Stop a publisher, and end its connections",
		Args:  argCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.ask(ctx, func(namespace api.Namespace) error { return namespace.Revoke(ctx, args[0], args[1]) })
		},
	}
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume TOPIC PUBLISHER",
		Short: "Let a revoked publisher send again",
		Args:  argCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.ask(ctx, func(namespace api.Namespace) error { return namespace.Resume(ctx, args[0], args[1]) })
		},
	}
}

func (a *app) revokedCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoked TOPIC",
		Short: "List a topic's revoked publishers",
		Args:  argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.ask(command.Context(), func(namespace api.Namespace) error {
				names, err := namespace.Revoked(command.Context(), args[0])
				for _, name := range names {
					fmt.Fprintln(a.stdout, name)
				}
				return err
			})
		},
	}
}

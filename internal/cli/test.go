package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/plan"
)

func (a *app) testCommand() *cobra.Command {
	var only []string
	command := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run the tests in Weir files",
		Long: "Run the tests in Weir files, on the real engine with a virtual clock.\n" +
			"No source or sink runs, and nothing is stored.",
		Args: argCount(1, -1),
		RunE: func(command *cobra.Command, paths []string) error {
			return a.test(command.Context(), paths, only)
		},
	}
	command.Flags().StringArrayVar(&only, "only", nil, "run only the test `NAME`; may be repeated")
	return command
}

func (a *app) test(ctx context.Context, paths, only []string) error {
	plans, err := a.load(filesAt(paths)...)
	if err != nil {
		return err
	}
	if err := checkTestNames(plans, only); err != nil {
		return err
	}
	var passed, failed int
	for i, p := range plans {
		for _, test := range p.Tests {
			if len(only) > 0 && !slices.Contains(only, test.Name) {
				continue
			}
			name := test.Name
			if len(plans) > 1 {
				name = paths[i] + ": " + name
			}
			failures, err := engine.Test(ctx, p, test)
			if err != nil {
				return fmt.Errorf("test %s: %w", name, err)
			}
			if len(failures) == 0 {
				passed++
				fmt.Fprintf(a.stdout, "ok    %s\n", name)
				continue
			}
			failed++
			const indent = "\n      "
			report := strings.TrimRight(strings.Join(failures, "\n"), "\n")
			fmt.Fprintf(a.stdout, "FAIL  %s%s%s\n", name, indent, strings.ReplaceAll(report, "\n", indent))
		}
	}
	fmt.Fprintf(a.stdout, "%d passed, %d failed\n", passed, failed)
	if failed > 0 {
		return exit(exitFailure)
	}
	return nil
}

// checkTestNames keeps a call that would test nothing from passing.
func checkTestNames(plans []*plan.Plan, only []string) error {
	var names []string
	for _, p := range plans {
		names = append(names, p.TestNames()...)
	}
	if len(names) == 0 {
		return mistakef("there are no tests: add some under tests:")
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return mistakef("there is no test %q: choose among %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

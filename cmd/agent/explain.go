package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"nodegate/internal/byoh/fleet"
	"nodegate/internal/check"
	"nodegate/internal/lazy"
	"nodegate/internal/telemetry"
)

func explanations() []check.Explanation {
	all := check.General()
	for _, name := range append(check.Names(), check.Custom) {
		for _, reason := range check.Reasons(name) {
			all = append(all, reason.Explain())
		}
	}
	return slices.Concat(all, fleet.Reasons(), telemetry.Outcomes())
}

// beforeOutcome is how the reason of an Event or of the history begins, as in RegistrationHoldWaived.
var beforeOutcome = lazy.Regexp(`^(observed)?(registration|scheduling)hold`)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use: "explain [REASON]", Short: "Say what a reason means and what to do, or list the reasons", Args: cobra.MaximumNArgs(1),
		Long: "Say what a reason means and what to do about it, or list the reasons. It needs no network and no root.\n" +
			"The message that a remedy speaks of is the one beside the reason, as in `nodegate status`.",
		ValidArgsFunction: func(*cobra.Command, []string, string) (reasons []string, _ cobra.ShellCompDirective) {
			for _, e := range explanations() {
				reasons = append(reasons, string(e.Reason))
			}
			return reasons, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				for _, e := range explanations() {
					fmt.Fprintf(cmd.OutOrStdout(), "%-26s %s\n", e.Reason, e.Meaning)
				}
				return nil
			}
			// A reason is often copied with the punctuation that stands around it in a message.
			asked := beforeOutcome().ReplaceAllString(strings.ToLower(strings.Trim(args[0], " ():;,.`\"'")), "")
			distance := func(e check.Explanation) int {
				return levenshtein.ComputeDistance(asked, strings.ToLower(string(e.Reason)))
			}
			e := slices.MinFunc(explanations(), func(a, b check.Explanation) int { return distance(a) - distance(b) })
			if distance(e) > len(asked)/3 {
				return fmt.Errorf("there is no reason %.80q; `nodegate explain` lists them all", args[0])
			} else if distance(e) > 0 {
				return fmt.Errorf("there is no reason %.80q; did you mean %s?", args[0], e.Reason)
			}
			remedies := append([]string{e.Remedy}, e.Reason.OtherRemedies()...)
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\nRemedy: %s\n", e.Reason, e.Meaning, strings.Join(remedies, "\n"))
			return err
		},
	}
}

//go:build linux

package main

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"nodegate/test/fixture"
)

func TestReferenceOfCommandsIsCurrent(t *testing.T) {
	root := newRoot()
	root.InitDefaultCompletionCmd()
	page, man := "| Command | Does |\n|---|---|\n", ""
	roff := strings.NewReplacer("-", `\-`, "`", "", `\`, `\e`)
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		use, does := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "nodegate "), strings.Join(strings.Fields(cmp.Or(cmd.Long, cmd.Short+".")), " ")
		if cmd.Name() == "completion" {
			use, does = use+" SHELL", "Print the completions for bash, zsh or fish."
		}
		page, man = page+fmt.Sprintf("| `%s` | %s", use, does), man+fmt.Sprintf(".TP\n.B %s\n%s\n", roff.Replace(use), roff.Replace(does))
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				name, usage := describeFlag(f)
				page, man = page+fmt.Sprintf("<br>`%s`: %s", name, usage), man+fmt.Sprintf(".br\n\\fB%s\\fP: %s\n", roff.Replace(name), roff.Replace(usage))
			}
		})
		page += " |\n"
		for _, sub := range cmd.Commands() {
			if cmd.Name() != "completion" {
				describe(sub)
			}
		}
	}
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			describe(cmd)
		}
	}
	fixture.Generated(t, "../../docs/commands.md", "commands", page)
	fixture.Generated(t, "../../packaging/nodegate.8", "commands", man)
}

func describeFlag(f *pflag.Flag) (name, usage string) {
	kind, usage := pflag.UnquoteUsage(f)
	name = strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(kind))
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if f.DefValue != "" && f.DefValue != "false" {
		usage += " (by default " + f.DefValue + ")"
	}
	return name, usage + "."
}

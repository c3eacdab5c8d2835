package main

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// format is the value of --output.
type format struct {
	name    string
	allowed []string
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(f.allowed, value) {
		return errors.New("use one of " + strings.Join(f.allowed, ", "))
	}
	f.name = value
	return nil
}

// outputFlag allows text, json, and any further formats.
func outputFlag(cmd *cobra.Command, further ...string) *format {
	f := &format{name: "text", allowed: append([]string{"text", "json"}, further...)}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.allowed, ", "))
	return f
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

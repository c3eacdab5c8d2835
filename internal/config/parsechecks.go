package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads the section checks, whose keys are the operator's own, and merges it across layers.

// listSeparator stands between the items of a list. No argument of a program can hold it.
const listSeparator = "\x00"

func (p *parser) walkChecks(section *yaml.Node) {
	if isEmpty(section) {
		p.noChecks = section.Value != "" // written as null
		return
	} else if section.Kind != yaml.MappingNode {
		p.fault(section, `checks must hold a "name: {...}" line for each check, and not a list or a value`)
		return
	}
	for pair := range slices.Chunk(section.Content, 2) {
		key, value := pair[0], resolved(pair[1])
		path := checksPrefix + key.Value
		switch err := checkName(key.Value); {
		case err != nil && strayValue(section, key, value):
			p.fault(key, noKnownKey, key.Column)
		case err != nil:
			p.fault(key, "%v", err)
		case p.seen[path] != 0:
			p.fault(key, "%s is given twice, first on line %d; keep one", path, p.seen[path])
		case isEmpty(value) && value.Value != "": // written as null
			p.checks[key.Value] = ""
		case !isEmpty(value):
			p.walkCheck(key, value)
		default:
			p.checks[key.Value] = fmt.Sprintf("%s: line %d", p.file, key.Line)
		}
		p.seen[path] = key.Line
	}
}

func (p *parser) walkCheck(key, section *yaml.Node) {
	others, faults := p.keys, len(p.faults)
	p.keys = map[string]field{}
	new(newCheck(key.Value)).addKeys(p.keys)
	p.walk(checksPrefix+key.Value+".", section)
	p.keys = others
	var kinds []string
	for _, kind := range Kinds {
		if p.gives(key.Value, kind) {
			kinds = append(kinds, string(kind))
		}
	}
	if len(kinds) > 1 {
		p.fault(key, "checks.%s has the kinds %s; make a check of each", key.Value, strings.Join(kinds, " and "))
	}
	if len(p.faults) == faults {
		p.checks[key.Value] = fmt.Sprintf("%s: line %d", p.file, key.Line)
	}
}

// setList also takes a command on one line, where that needs no shell to be understood.
func (p *parser) setList(path string, set func(string) error, value *yaml.Node) {
	items := strings.Fields(value.Value)
	for _, item := range value.Content {
		if item = resolved(item); value.Kind != yaml.SequenceNode || item.Kind != yaml.ScalarNode || item.Style&yaml.TaggedStyle != 0 || strings.Contains(item.Value, listSeparator) {
			p.fault(item, "%s takes a list of a program and its arguments; put an argument in quotes if it has a colon or a bracket, or begins with !", path)
			return
		}
		items = append(items, item.Value)
	}
	switch text := strings.Join(items, listSeparator); {
	case isEmpty(value):
		p.set(path, set, value)
	case strings.ContainsAny(value.Value, "\"'`$|&;<>(){}*?\\#“”‘’"):
		p.fault(value, `%s is run without a shell; write a list, such as [/bin/sh, -c, "SCRIPT"]`, path)
	case set(text) != nil:
		p.fault(value, "%s: %v", path, set(text))
	default:
		p.values[path] = text
	}
}

// gives reports whether the layer has a value for that kind of the named check.
func (given parsed) gives(name string, kind Kind) bool {
	for key, value := range given.values {
		if n, k := kindOf(key); n == name && k == kind && value != "" {
			return true
		}
	}
	return false
}

// dropReplaced drops the earlier layers' keys of a check that a layer removes, and their kind where the layer gives another.
func (given parsed) dropReplaced(values map[string]string, sources Sources) {
	for key := range values {
		rest, isCheck := strings.CutPrefix(key, checksPrefix)
		name, _, _ := strings.Cut(rest, ".")
		place, named := given.checks[name]
		_, kind := kindOf(key)
		if strings.HasSuffix(key, ".caFile") {
			kind = URL
		}
		replaced := kind != "" && slices.ContainsFunc(Kinds, func(other Kind) bool { return other != kind && given.gives(name, other) })
		if isCheck && (given.noChecks || (named && (place == "" || replaced))) {
			delete(values, key)
			delete(sources, key)
		}
	}
}

// newChecks has a check, by name, for each place that is not empty.
func newChecks(places map[string]string) (checks []Check) {
	for _, name := range slices.Sorted(maps.Keys(places)) {
		if places[name] != "" {
			checks = append(checks, newCheck(name))
		}
	}
	return checks
}

func validateChecks(checks []Check, places map[string]string) error {
	if len(checks) > MaxChecks {
		return fmt.Errorf("%s: there are %d checks; at most %d are allowed", places[checks[MaxChecks].Name], len(checks), MaxChecks)
	}
	var faults []error
	for _, c := range checks {
		if err := c.validate(); err != nil && len(faults) < maxFaults {
			faults = append(faults, fmt.Errorf("%s: checks.%s %w", places[c.Name], c.Name, err))
		}
	}
	return errors.Join(faults...)
}

package check

import (
	"cmp"
	"slices"
)

// Set has at most one result for each check, in the order of Builtin. Other checks follow, by name.
type Set []Check

// NewSet returns the results that apply. Of two for one check it keeps the worse, or else the first.
func NewSet(checks ...Check) Set {
	set := slices.DeleteFunc(append(Set{}, checks...), func(c Check) bool { return !c.Applies() })
	slices.SortStableFunc(set, func(a, b Check) int {
		return cmp.Or(a.Name.position()-b.Name.position(), cmp.Compare(a.Name, b.Name), b.severity()-a.severity())
	})
	return slices.CompactFunc(set, func(a, b Check) bool { return a.Name == b.Name })
}

func (c Check) severity() int {
	switch {
	case c.Faulty():
		return 4
	case c.Blocks():
		return 3
	case c.Warning && !c.Reason.is(minor):
		return 2
	case c.Warning:
		return 1
	}
	return 0
}

// With returns the set with more results, as NewSet would.
func (s Set) With(checks ...Check) Set { return NewSet(slices.Concat(s, checks)...) }

// Get is the zero Check if that check does not apply.
func (s Set) Get(name Name) Check {
	if i := slices.IndexFunc(s, func(c Check) bool { return c.Name == name }); i >= 0 {
		return s[i]
	}
	return Check{}
}

// Table has the definitions of the built-in checks, and of the set's other checks.
func (s Set) Table() []Definition {
	table := slices.Clone(Builtin)
	for _, c := range s {
		if c.definition != nil {
			table = append(table, *c.definition)
		}
	}
	return table
}

// WithDefinitions gives results that were read from a file, which keeps no definitions, the definitions of the set's checks.
func (s Set) WithDefinitions(results []Check) []Check {
	defined := slices.Clone(results)
	for i, c := range defined {
		defined[i].definition = s.Get(c.Name).definition
	}
	return defined
}

// Without returns the set less the results of those checks.
func (s Set) Without(names ...Name) Set {
	return slices.DeleteFunc(slices.Clone(s), func(c Check) bool { return slices.Contains(names, c.Name) })
}

// Required returns the results of the checks that have any of those requirements.
func (s Set) Required(requirements Requirement) Set {
	return slices.DeleteFunc(slices.Clone(s), func(c Check) bool { return c.Definition().Required&requirements == 0 })
}

// RootCauses returns the checks that block, less those that only follow from another. Faults come first.
func (s Set) RootCauses() []Check {
	var faults, pending []Check
	for _, c := range s {
		switch {
		case !c.Blocks() || s.explains(c):
			continue
		case c.Faulty():
			faults = append(faults, c)
		default:
			pending = append(pending, c)
		}
	}
	return append(faults, pending...)
}

func (s Set) explains(effect Check) bool {
	return slices.ContainsFunc(s, func(cause Check) bool {
		explains := cause.Definition().explains
		return cause.Faulty() && explains != nil && explains(cause, effect)
	})
}

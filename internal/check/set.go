package check

import "slices"

// Set has at most one result for each check, in the table's order.
type Set []Check

// NewSet returns the results that apply. Of two for one check it keeps the worse, or else the first.
func NewSet(checks ...Check) Set {
	set := slices.DeleteFunc(append(Set{}, checks...), func(c Check) bool { return !c.Applies() })
	slices.SortStableFunc(set, func(a, b Check) int {
		if a.Name == b.Name {
			return b.severity() - a.severity()
		}
		return a.Name.position() - b.Name.position()
	})
	return slices.CompactFunc(set, func(a, b Check) bool { return a.Name == b.Name })
}

func (c Check) severity() int {
	switch _, definition := c.Reason.lookUp(); {
	case c.Faulty():
		return 4
	case c.Blocks():
		return 3
	case c.Warning && definition.kind != minor:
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

// Required returns the results of the checks that have any of those requirements.
func (s Set) Required(requirements Requirement) Set {
	return slices.DeleteFunc(slices.Clone(s), func(c Check) bool { return c.Name.Definition().Required&requirements == 0 })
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
		explains := cause.Name.Definition().explains
		return cause.Faulty() && explains != nil && explains(cause, effect)
	})
}

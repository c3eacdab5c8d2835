package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// parsed is what one layer gives.
type parsed struct {
	// values has the valid values, by key. The empty value asks for the default.
	values map[string]string
	// checks has the file and line of each check, by name. The empty place removes the check.
	checks map[string]string
	// noChecks removes all of the earlier layers' checks.
	noChecks bool
}

func parse(layer Layer) (parsed, error) {
	document, err := onlyDocument(layer.Content)
	if err != nil {
		return parsed{}, fmt.Errorf("%s: %w", layer.Name, err)
	}
	p := parser{file: layer.Name, keys: new(Config).keys(), seen: map[string]int{}, parsed: parsed{values: map[string]string{}, checks: map[string]string{}}}
	p.walk("", document)
	return p.parsed, errors.Join(p.faults...)
}

func onlyDocument(content []byte) (*yaml.Node, error) {
	found := &yaml.Node{}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // it quotes the value
			return nil, errors.New("not valid YAML: a value begins with *, and names no anchor; put it in quotes")
		case err != nil:
			return nil, fmt.Errorf("not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint(content))
		case isEmpty(document.Content[0]):
			continue
		case !isEmpty(found):
			return nil, fmt.Errorf("line %d: a second YAML document begins; keep all settings in one", document.Line)
		default:
			found = document.Content[0]
		}
	}
}

func syntaxHint(content []byte) string {
	switch {
	case bytes.Contains(content, []byte("\n\t")):
		return "; indent with spaces, not tabs"
	case bytes.Contains(content, []byte("```")):
		return "; remove the ``` lines of the Markdown that it was copied from"
	case bytes.ContainsRune(content, '\u00a0'):
		return "; replace the no-break spaces with plain ones"
	case !bytes.Equal(bytes.ToValidUTF8(content, nil), content):
		return "; save the file as UTF-8"
	}
	return ""
}

func isEmpty(node *yaml.Node) bool { return node.Kind == 0 || node.Tag == "!!null" }

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// maxFaults keeps the report to one screen, even for a file that is not a config at all.
const maxFaults = 10

type parser struct {
	parsed
	file   string
	keys   map[string]field
	seen   map[string]int // the line on which each key was set
	faults []error
}

func (p *parser) fault(at *yaml.Node, format string, args ...any) {
	if len(p.faults) < maxFaults {
		p.faults = append(p.faults, fmt.Errorf("%s: line %d: %s", p.file, at.Line, fmt.Sprintf(format, args...)))
	}
}

const noKnownKey = "column %d has no known key; put a space after each colon, and quotes around a value that has a comma"

// strayValue reports whether a key is likely a part of a value. That may hold a password, so it is not quoted.
func strayValue(section, key, value *yaml.Node) bool {
	return strings.ContainsAny(key.Value, ":=/@,") || (section.Style == yaml.FlowStyle && isEmpty(value))
}

// walk reads the section whose keys begin with prefix.
func (p *parser) walk(prefix string, section *yaml.Node) {
	allowed := p.children(prefix)
	if isEmpty(section) {
		return
	}
	if section.Kind != yaml.MappingNode {
		what := "the file"
		if prefix != "" {
			what = strings.TrimSuffix(prefix, ".")
		}
		p.fault(section, `%s must hold "key: value" lines, with the keys %s%s`, what, strings.Join(allowed, ", "), syntaxHint([]byte(section.Value)))
		return
	}
	for pair := range slices.Chunk(section.Content, 2) {
		key, value := pair[0], resolved(pair[1])
		path := prefix + key.Value
		switch place, isValue := p.keys[path]; {
		case key.Tag == "!!merge":
			p.fault(key, "YAML's merge key << is not supported; write the keys out")
		case !slices.Contains(allowed, key.Value) && strayValue(section, key, value) && p.suggest(prefix, key.Value) == "":
			p.fault(key, noKnownKey, key.Column)
		case !slices.Contains(allowed, key.Value):
			p.fault(key, "unknown key %.80q; %sallowed here: %s", path, p.suggest(prefix, key.Value), strings.Join(allowed, ", "))
		case p.seen[path] != 0:
			p.fault(key, "%s is given twice, first on line %d; keep one", path, p.seen[path])
		case path+"." == checksPrefix:
			p.walkChecks(value)
		case place.List:
			p.setList(path, place.set, value)
		case !isValue:
			p.walk(path+".", value)
		default:
			p.set(path, place.set, value)
		}
		p.seen[path] = key.Line
	}
}

func (p *parser) set(path string, set func(string) error, value *yaml.Node) {
	switch text := strings.TrimSpace(value.Value); {
	case value.Kind != yaml.ScalarNode:
		allowed := ""
		if err := set(""); err != nil && strings.Contains(err.Error(), ";") {
			allowed = err.Error()[strings.Index(err.Error(), ";"):]
		}
		p.fault(value, "%s takes one value, not a list or a section%s", path, allowed)
	case strings.ContainsAny(text, "“”‘’"):
		p.fault(value, "%s has typographic quotes; use plain ones, or none", path)
	case (isEmpty(value) || text == "") && path == "providerID.provider": // an ID cannot be added later
		p.fault(value, "%s is blank, as an unset template variable leaves it; name a provider, or write none", path)
	case text == "":
		return // left blank: the earlier value stands
	case isEmpty(value): // written as null
		p.values[path] = ""
	default:
		switch err := set(text); {
		case err == nil:
			p.values[path] = text
		case strings.Contains(text, " - "): // the items may be a command's arguments, so they are not quoted
			p.fault(value, "%s takes one value, but items of a list follow it; move them under their own key", path)
		case strings.HasPrefix(path, checksPrefix) && strings.ContainsAny(text, " /@="): // it may be a command or a URL that is in the wrong place
			p.fault(value, "%s: %s", path, strings.Replace(err.Error(), strconv.Quote(text), "its value", 1))
		default:
			p.fault(value, "%s: %v", path, err)
		}
	}
}

// children lists the keys that may stand directly in a section.
func (p *parser) children(prefix string) []string {
	var names []string
	if prefix == "" {
		names = []string{strings.TrimSuffix(checksPrefix, ".")}
	}
	for path := range p.keys {
		if rest, inside := strings.CutPrefix(path, prefix); inside {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// suggest finds the nearest valid key: a misspelling in this section, or the same word in another.
func (p *parser) suggest(prefix, key string) string {
	if len(key) > 80 {
		return ""
	}
	if _, dotted := p.keys[prefix+key]; dotted {
		return "put each part of it on a line of its own, indented; "
	}
	candidates := p.children(prefix)
	for i := range candidates {
		candidates[i] = prefix + candidates[i]
	}
	candidates = slices.Concat(candidates, p.children(""), slices.Sorted(maps.Keys(p.keys)))
	best, bestDistance := "", len(key)/3+2
	for _, path := range candidates {
		word := path[strings.LastIndex(path, ".")+1:]
		d := levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(word))
		if !strings.HasPrefix(path, prefix) {
			d++ // a key of another section has to be nearer
		}
		if d < bestDistance {
			best, bestDistance = path, d
		}
	}
	if best == "" {
		return ""
	}
	return "did you mean " + best + "? "
}

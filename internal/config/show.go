package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML is every key that has a value, in a form that Parse reads back. With sources, a comment names where each is from.
func (c Config) YAML(sources Sources) (string, error) {
	document, keys := &yaml.Node{Kind: yaml.MappingNode}, c.keys()
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if value := keys[key].get(); value != "" {
			node := nodeAt(document, key)
			*node = *quoted(value)
			if keys[key].List {
				*node = yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
				for item := range strings.SplitSeq(value, listSeparator) {
					node.Content = append(node.Content, quoted(item))
				}
			}
			if sources != nil {
				node.LineComment = cmp.Or(sources[key], "default")
			}
		}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(document)
	return text.String(), err
}

func quoted(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
}

// nodeAt adds the sections that lead to a key. Keys come in order, so only the last section can be the key's own.
func nodeAt(node *yaml.Node, key string) *yaml.Node {
	for name := range strings.SplitSeq(key, ".") {
		if n := len(node.Content); n == 0 || node.Content[n-2].Value != name {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{Kind: yaml.MappingNode})
		}
		node = node.Content[len(node.Content)-1]
	}
	return node
}

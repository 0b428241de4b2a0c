package lockfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pratique/pratique/internal/base/yamlfile"
)

// maxValues bounds the memory that a file's tree takes. A package has about 12 values.
const maxValues = 1_000_000

// node is a part of a YAML document, or nil for one that is absent. The files are walked and not decoded, since
// decoding compares each key of a mapping with every other.
type node yaml.Node

func documents(text []byte) (all []*node, err error) {
	if yamlfile.Values(text) > maxValues {
		return nil, fmt.Errorf("the file has more than the limit of %d values", maxValues)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, errDamaged(text, "the file is damaged ("+strings.TrimPrefix(err.Error(), "yaml: ")+")")
		}
		if len(document.Content) > 0 && document.Content[0].Kind == yaml.MappingNode {
			all = append(all, (*node)(document.Content[0]))
		}
	}
}

// pairs visits a mapping in the file's order.
func (n *node) pairs() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(n.Content, 2) {
			if !yield(pair[0].Value, (*node)(pair[1])) {
				return
			}
		}
	}
}

func (n *node) at(key string) *node {
	for name, value := range n.pairs() {
		if name == key {
			return value
		}
	}
	return nil
}

// text is a scalar as it is written, or "".
func (n *node) text() string {
	if n == nil || n.Kind != yaml.ScalarNode {
		return ""
	}
	return n.Value
}

// list is a sequence's elements, or a scalar alone.
func (n *node) list() (elements []*node) {
	if n.text() != "" {
		return []*node{n}
	}
	if n != nil && n.Kind == yaml.SequenceNode {
		for _, element := range n.Content {
			elements = append(elements, (*node)(element))
		}
	}
	return elements
}

func (n *node) texts() (texts []string) {
	for _, element := range n.list() {
		texts = append(texts, element.text())
	}
	return texts
}

// platforms reads the members that pnpm and Bun copy from a package.json.
func (p *Package) platforms(entry *node) {
	p.OS, p.CPU, p.Libc = entry.at("os").texts(), entry.at("cpu").texts(), entry.at("libc").texts()
}

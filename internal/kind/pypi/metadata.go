package pypi

import (
	"archive/zip"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/base/textfile"
	"github.com/pratique/pratique/internal/kind/packaged"
)

const (
	maxMetadata = 16 << 20
	maxLicense  = 80
	maxBundled  = 200
)

// Metadata is a wheel's METADATA file.
type Metadata struct {
	Raw []byte
	// Headers holds the fields by their lower-case names.
	Headers map[string][]string
}

// ReadMetadata reads the METADATA of a wheel in the store.
func ReadMetadata(blobs store.Reader, d digest.Digest) (*Metadata, error) {
	archive, err := packaged.OpenZip(blobs, d)
	if err != nil {
		return nil, fmt.Errorf("read the wheel: %w", err)
	}
	defer archive.Close()
	found := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		folder, rest, _ := strings.Cut(f.Name, "/")
		return rest != "METADATA" || !strings.HasSuffix(folder, ".dist-info")
	})
	if len(found) != 1 {
		return nil, fault.Integrity.Errorf("the wheel has %d .dist-info/METADATA files, where a wheel has one", len(found))
	}
	raw, err := packaged.ReadMember(found[0], maxMetadata)
	if err != nil {
		return nil, fmt.Errorf("read the wheel's METADATA: %w", err)
	}
	return parseMetadata(raw), nil
}

// parseMetadata reads the header as Python's email parser does: it ends at the first line that is not a field.
// net/mail would refuse the control characters that real licence texts have.
func parseMetadata(raw []byte) *Metadata {
	m := &Metadata{Raw: raw, Headers: map[string][]string{}}
	var name string
	var value strings.Builder
	flush := func() {
		if name != "" {
			m.Headers[name] = append(m.Headers[name], strings.TrimSpace(value.String()))
		}
		value.Reset()
	}
	for line := range strings.Lines(textfile.WithLF(string(raw))) {
		if line[0] != ' ' && line[0] != '\t' {
			key, rest, ok := strings.Cut(line, ":")
			if !ok || strings.ContainsAny(key, " \t") {
				break
			}
			flush()
			name, line = strings.ToLower(key), rest
		}
		value.WriteString(line)
	}
	flush()
	return m
}

// Get is a field's first value.
func (m *Metadata) Get(name string) string {
	if values := m.Headers[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

var (
	// vagueLicense is a License field that names no licence, and dualLicense one that also offers a choice.
	vagueLicense = regexp.MustCompile(`(?i)^(unknown|none|other|custom|osi approved|see\b.*|licen[cs]e(\.\w+)?|copyright\b.*|multiple( licen[cs]es)?)$`)
	dualLicense  = regexp.MustCompile(`(?i)^dual[- ]licen[cs]ed?$`)
	// bundledLicense is an entry in the list of bundled libraries that NumPy, SciPy and others end their licence with.
	bundledLicense = regexp.MustCompile(`(?m)^[ \t|]*Name: .+\n(?:[ \t|]*[^\s|].*\n){0,8}?[ \t|]*License: +(\S.{0,79})$`)
)

// Licenses prefers the SPDX expression, then a License field that is a name and not a text, then the classifiers.
// To those it adds the licences of the libraries that the text says are bundled.
func (m *Metadata) Licenses() (names []string) {
	if expression := m.Get("license-expression"); expression != "" {
		return []string{expression}
	}
	for _, classifier := range m.Headers["classifier"] {
		if parts := strings.Split(classifier, " :: "); parts[0] == "License" && len(parts) > 1 && parts[len(parts)-1] != "OSI Approved" {
			names = append(names, parts[len(parts)-1])
		}
	}
	switch field := m.Get("license"); {
	case len(field) > maxLicense || strings.Contains(field, "\n"):
		for _, entry := range bundledLicense.FindAllStringSubmatch(field, maxBundled) {
			if name := strings.TrimSpace(entry[1]); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	case dualLicense.MatchString(field) && len(names) > 0:
		return []string{strings.Join(names, " OR ")}
	case field != "" && field != "UNKNOWN" && (len(names) == 0 || !vagueLicense.MatchString(field)):
		return []string{field}
	}
	return names
}

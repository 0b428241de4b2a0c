package gradle

import (
	"encoding/xml"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/base/textfile"
	"github.com/pratique/pratique/internal/kind/maven/pom"
)

var configurations = regexp.MustCompile(`^[\w.-]+(\s*,\s*[\w.-]+)*$`)

// parseLock reads a lock file. Gradle 7 and later write one for a project, with the configurations after each version
// and a last line that starts with "empty=". Earlier releases write one for each configuration.
func parseLock(data []byte, oneConfiguration bool) (locked []pom.GAV, err error) {
	ended := oneConfiguration
	for i, line := range strings.Split(textfile.WithLF(string(data)), "\n") {
		coordinate, usedBy, _ := strings.Cut(strings.TrimSpace(line), "=")
		coordinate, usedBy = strings.TrimSpace(coordinate), strings.TrimSpace(usedBy)
		d := pom.Split(coordinate)
		switch {
		case coordinate == "" && usedBy == "" || strings.HasPrefix(coordinate, "#"):
		case coordinate == "empty":
			ended = true
		case strings.Count(coordinate, ":") != 2 || !d.POM().Valid() || !oneConfiguration && !configurations.MatchString(usedBy):
			return nil, fmt.Errorf("line %d, %.80q, is not GROUP:ARTIFACT:VERSION=CONFIGURATIONS; the file is damaged or of a newer format", i+1, line)
		default:
			locked = append(locked, d.GAV)
		}
	}
	if !ended {
		return nil, errors.New(`the file lacks its last line, "empty=", and so was cut short; write it again with "gradle dependencies --write-locks"`)
	}
	return locked, nil
}

// verification is a verification-metadata.xml.
type verification struct {
	XMLName    xml.Name `xml:"verification-metadata"`
	Metadata   string   `xml:"configuration>verify-metadata"`
	Signatures string   `xml:"configuration>verify-signatures"`
	Trusted    []struct {
		File string `xml:"file,attr"`
	} `xml:"configuration>trusted-artifacts>trust"`
	Components []struct {
		Group     string `xml:"group,attr"`
		Name      string `xml:"name,attr"`
		Version   string `xml:"version,attr"`
		Artifacts []struct {
			Name   string          `xml:"name,attr"`
			Hashes []verifiedValue `xml:",any"`
		} `xml:"artifact"`
	} `xml:"components>component"`
}

type verifiedValue struct {
	XMLName   xml.Name
	Value     string          `xml:"value,attr"`
	AlsoTrust []verifiedValue `xml:"also-trust"`
}

// strongest lists the kinds of hash, the strongest first.
var strongest = []string{"sha512", "sha256", "sha1", "md5"}

// parseVerification lists the files in a verification-metadata.xml. They are complete unless the project verifies
// no metadata, or trusts some artifacts by their keys or names, for Gradle then does not list those.
func parseVerification(data []byte) (files []File, complete bool, err error) {
	var v verification
	if err := pom.DecodeWithAttributes(data, &v); err != nil {
		return nil, false, err
	}
	for _, c := range v.Components {
		id := pom.GAV{Group: c.Group, Artifact: c.Name, Version: c.Version}
		if !id.POM().Valid() {
			return nil, false, fmt.Errorf("the component %.80q has no usable group, name or version", id)
		}
		for _, a := range c.Artifacts {
			f, err := verifiedFile(id, a.Name, a.Hashes)
			if err != nil {
				return nil, false, fmt.Errorf("%s: %w", id, err)
			}
			files = append(files, f)
		}
	}
	complete = strings.TrimSpace(v.Metadata) != "false" && strings.TrimSpace(v.Signatures) != "true" && len(files) > 0
	for _, trusted := range v.Trusted {
		complete = complete && (strings.Contains(trusted.File, "sources") || strings.Contains(trusted.File, "javadoc") || strings.Contains(trusted.File, "src"))
	}
	return files, complete, nil
}

// verifiedFile keeps the hashes of the strongest kind, since a file passes with any one of those that are kept.
func verifiedFile(id pom.GAV, name string, values []verifiedValue) (File, error) {
	f := File{GAV: id, Base: name}
	if len(strings.Fields(name)) != 1 {
		return f, fmt.Errorf("%.80q is not a file's name", name)
	}
	for _, kind := range strongest {
		i := slices.IndexFunc(values, func(v verifiedValue) bool { return v.XMLName.Local == kind })
		if i < 0 {
			continue
		}
		for _, v := range append([]verifiedValue{values[i]}, values[i].AlsoTrust...) {
			h, err := ParseHash(kind, strings.TrimSpace(v.Value))
			if err != nil {
				return f, err
			}
			f.Hashes = append(f.Hashes, h)
		}
		break
	}
	return f, nil
}

var distributionName = regexp.MustCompile(`^gradle-(\d[\w.+-]*)-(bin|all)\.zip$`)

// parseWrapper reads which distribution a gradle-wrapper.properties names. Only the file's name counts, since the
// rest of the URL is often the site's own. ok is false for a distribution that is not Gradle's.
func parseWrapper(data []byte) (f File, ok bool, err error) {
	properties := pom.ParseProperties(data)
	address, _, _ := strings.Cut(properties["distributionUrl"], "?")
	if address == "" {
		return f, false, errors.New("the file has no distributionUrl")
	}
	m := distributionName.FindStringSubmatch(path.Base(address))
	if m == nil {
		return f, false, nil
	}
	f = File{GAV: pom.Named(Distribution, m[1]), Base: m[0]}
	if sum := properties["distributionSha256Sum"]; sum != "" {
		h, err := ParseHash("sha256", sum)
		f.Hashes = append(f.Hashes, h)
		return f, true, err
	}
	return f, true, nil
}

package lockfile

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/kind/npm"
)

// yarnEntry is a block of either Yarn's file. Its descriptors are the NAME@RANGE by which it is asked for.
type yarnEntry struct {
	Package
	descriptors  []string
	dependencies []npm.Dependency
}

// yarnIndex finds the entries for a dependency.
type yarnIndex struct {
	byDescriptor map[string]*Package
	// byName has for each name a local package that needs all its entries.
	byName map[string]*Package
}

func (l *Lock) index(entries []*yarnEntry) yarnIndex {
	x := yarnIndex{map[string]*Package{}, map[string]*Package{}}
	for _, e := range entries {
		l.Packages = append(l.Packages, &e.Package)
		for _, descriptor := range e.descriptors {
			name, _ := npm.SplitRef(descriptor)
			x.byDescriptor[descriptor], l.Names[name] = &e.Package, true
			all := cmp.Or(x.byName[name], &Package{Origin: Local})
			if len(all.needs) == 0 || all.needs[len(all.needs)-1].Package != &e.Package {
				all.needs = append(all.needs, need{Package: &e.Package})
			}
			x.byName[name] = all
		}
	}
	return x
}

// link gives a package its needs, and names the first required one that the file lacks. Where "resolutions" has
// replaced a range, the file does not say by which entry, so all of that name count.
func (x yarnIndex) link(p *Package, dependencies []npm.Dependency, own map[string]bool) (unlisted string) {
	for _, d := range dependencies {
		all := x.byName[d.Name]
		if all != nil && len(all.needs) == 1 {
			all = all.needs[0].Package
		}
		if next := cmp.Or(x.byDescriptor[d.Name+"@"+d.Spec], x.byDescriptor[d.Name+"@npm:"+d.Spec], all); next != nil {
			p.needs = append(p.needs, need{Package: next})
		} else if d.Need == npm.Required && !own[d.Name] {
			unlisted = cmp.Or(unlisted, d.Name)
		}
	}
	return unlisted
}

// readYarn marks no package as optional: Yarn 1 downloads every platform's, and only then sees which ones fit.
func (l *Lock) readYarn(text []byte, manifests []npm.Fields) error {
	entries, err := parseYarn(string(text))
	if err != nil {
		return err
	}
	x, workspaces := l.index(entries), map[string]bool{}
	for _, f := range manifests {
		m, project := f.Manifest(), &Package{Origin: Local}
		x.link(project, slices.Concat(m.Dependencies, f.DevDependencies()), nil)
		l.projects, workspaces[m.Name] = append(l.projects, project), true
	}
	for _, e := range entries {
		if name := x.link(&e.Package, e.dependencies, workspaces); name != "" {
			return errUnlisted(e.Name, name)
		}
	}
	return nil
}

var (
	yarnVersion = regexp.MustCompile(`^# yarn lockfile v(\d+)`)
	// yarnField is an indented key with its value, or with a colon. Either may have quotes.
	yarnField = regexp.MustCompile(`^(  |    )("[^"]*"|[^\s":]+)(?::|\s+("(?:[^"\\]|\\.)*"|[^\s"][^"]*))$`)
)

func parseYarn(text string) (entries []*yarnEntry, err error) {
	var e *yarnEntry
	var group string
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimRight(line, " \t")
		if m := yarnVersion.FindStringSubmatch(line); m != nil && m[1] != "1" {
			return nil, errVersion(m[1], "Yarn's version 1, and Berry's files")
		}
		if line == "" || strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		m := yarnField.FindStringSubmatch(line)
		switch {
		case line[0] != ' ' && line[0] != '\t' && strings.HasSuffix(line, ":"):
			e = newYarnEntry(strings.TrimSuffix(line, ":"))
			entries = append(entries, e)
		case m == nil || e == nil:
			return nil, errDamaged([]byte(text), fmt.Sprintf("line %d is not as Yarn writes it", i+1))
		case m[1] == "  ":
			group = m[2]
			e.set(group, strings.Trim(m[3], `"`))
		case group == "dependencies":
			e.dependencies = append(e.dependencies, npm.Dependency{Name: strings.Trim(m[2], `"`), Spec: strings.Trim(m[3], `"`)})
		case group == "optionalDependencies":
			e.dependencies = append(e.dependencies, npm.Dependency{Name: strings.Trim(m[2], `"`), Spec: strings.Trim(m[3], `"`), Need: npm.Optional})
		}
	}
	return entries, nil
}

func splitDescriptors(key string) (descriptors []string) {
	for descriptor := range strings.SplitSeq(key, ",") {
		descriptors = append(descriptors, strings.Trim(descriptor, `" `))
	}
	return descriptors
}

func newYarnEntry(key string) *yarnEntry {
	e := &yarnEntry{descriptors: splitDescriptors(key)}
	e.Name, _ = npm.SplitRef(e.descriptors[0])
	for _, descriptor := range e.descriptors {
		_, spec := npm.SplitRef(descriptor)
		if alias, ok := strings.CutPrefix(spec, "npm:"); ok {
			if name, _ := npm.SplitRef(alias); npm.ValidName(name) {
				e.Name = name
			}
		} else if OriginOf(spec) != Registry {
			e.Origin, e.Address = OriginOf(spec), spec
		}
	}
	return e
}

func (e *yarnEntry) set(field, value string) {
	switch field {
	case "version":
		e.Version = npm.CleanVersion(value)
	case "integrity":
		e.Integrity = value
	case "resolved":
		address, fragment, _ := strings.Cut(value, "#")
		if sum, err := hex.DecodeString(fragment); err == nil && len(sum) == 20 && OriginOf(address) == URL {
			e.Integrity = cmp.Or(e.Integrity, "sha1-"+base64.StdEncoding.EncodeToString(sum))
		}
		// The descriptors say where a package is from. A range's address is only one registry's.
		if e.Origin == URL {
			e.askedAt(address)
		}
		if e.Origin == Git || OriginOf(value) == Git {
			e.Origin, e.Address = Git, value
		}
	}
}

package lockfile

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/pratique/pratique/internal/kind/npm"
)

// newestBerry is the highest __metadata.version that is read. Yarn 4.19 writes it.
const newestBerry = 10

var berryCondition = regexp.MustCompile(`(!?)(os|cpu|libc)=([\w-]+)`)

// readBerry finds no Integrity: Berry's checksum is of a zip file that it makes of the tarball, and it checks that itself.
func (l *Lock) readBerry(text []byte) error {
	all, err := documents(text)
	if err != nil {
		return err
	}
	if len(all) != 1 {
		return fmt.Errorf("the file has %d documents, and Yarn writes one; %s", len(all), lockAgain)
	}
	version := all[0].at("__metadata").at("version").text()
	if n, err := strconv.Atoi(version); err != nil || n > newestBerry {
		return errVersion(version, fmt.Sprint("Yarn's versions up to ", newestBerry))
	}
	var entries []*yarnEntry
	byLocator := map[string]*Package{}
	for key, entry := range all[0].pairs() {
		resolution := entry.at("resolution").text()
		if key == "__metadata" {
			continue
		} else if resolution == "" || entry.at("linkType") == nil {
			return fmt.Errorf("the entry at line %d is cut short or damaged; %s", entry.Line, lockAgain)
		}
		e := l.berryEntry(key, entry)
		entries, byLocator[withoutParameters(resolution)] = append(entries, e), &e.Package
	}
	x := l.index(entries)
	for _, e := range entries {
		if name := x.link(&e.Package, e.dependencies, nil); name != "" {
			return errUnlisted(e.Name, name)
		}
		if e.Origin == Local && e.Address != "" {
			if byLocator[e.Address] == nil {
				return errUnlisted("a patch", e.Name)
			}
			e.needs = append(e.needs, need{Package: byLocator[e.Address]})
		}
	}
	l.seeThroughPatches()
	return nil
}

func withoutParameters(locator string) string {
	locator, _, _ = strings.Cut(locator, "::")
	return locator
}

// berryEntry makes a patch a local package whose Address is the locator of what it patches.
func (l *Lock) berryEntry(key string, entry *node) *yarnEntry {
	e := &yarnEntry{descriptors: splitDescriptors(key)}
	name, reference := npm.SplitRef(withoutParameters(entry.at("resolution").text()))
	e.Name, e.Version = name, npm.CleanVersion(entry.at("version").text())
	switch protocol, rest, _ := strings.Cut(reference, ":"); protocol {
	case "npm":
		e.Version = npm.CleanVersion(rest)
	case "patch":
		patched, _, _ := strings.Cut(rest, "#")
		unescaped, _ := url.PathUnescape(patched)
		e.Origin, e.Address = Local, withoutParameters(cmp.Or(unescaped, patched))
	case "workspace":
		e.Origin = Local
		l.projects, l.Workspaces = append(l.projects, &e.Package), append(l.Workspaces, rest)
	default:
		e.askedAt(reference)
	}
	lists := map[string]*[]string{"os": &e.OS, "cpu": &e.CPU, "libc": &e.Libc}
	for _, m := range berryCondition.FindAllStringSubmatch(entry.at("conditions").text(), -1) {
		*lists[m[2]] = append(*lists[m[2]], m[1]+m[3])
	}
	// Berry leaves the checksum out of just those entries that it may pass over on another platform.
	e.Optional = entry.at("checksum") == nil
	for name, spec := range entry.at("dependencies").pairs() {
		e.dependencies = append(e.dependencies, npm.Dependency{Name: name, Spec: spec.text()})
	}
	return e
}

// seeThroughPatches makes what a project patches its direct dependency.
func (l *Lock) seeThroughPatches() {
	for _, project := range l.projects {
		for _, n := range project.needs {
			if n.Origin == Local && n.Address != "" {
				project.needs = append(project.needs, n.needs[len(n.needs)-1])
			}
		}
	}
}

// Package lockfile reads the lock files of npm, pnpm, Yarn and Bun into one graph. It reads only the text that it is
// given, and knows nothing of registries or of the site.
package lockfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/base/textfile"
	"github.com/pratique/pratique/internal/base/yamlfile"
	"github.com/pratique/pratique/internal/kind/npm"
)

const maxEntries = 100_000

// Tool is the package manager that wrote a lock file.
type Tool string

// The tools. Yarn is version 1, and Berry every later one.
const (
	NPM   Tool = "npm"
	PNPM  Tool = "pnpm"
	Yarn  Tool = "yarn"
	Berry Tool = "berry"
	Bun   Tool = "bun"
)

// Origin is where a package manager gets a package.
type Origin int

// The origins.
const (
	Registry Origin = iota
	// Local is the project's own: a workspace, a link, a file, a patch, or a part of another package's tarball.
	Local
	URL
	Git
	// Unknown is any other way, such as a download of Node.js itself.
	Unknown
)

// Package is one entry of a lock file.
type Package struct {
	// Name is the package's own, and never an alias.
	Name, Version string
	// Integrity is a Subresource Integrity value of the tarball. Berry has none.
	Integrity string
	Origin    Origin
	// Address is set for a URL or Git, with the commit in the file's own notation. It may hold a password.
	Address string
	// Folder is where in a Git repository the package is, if the address does not say.
	Folder string
	// Tag is the one by which another entry asks for this one.
	Tag           string
	OS, CPU, Libc []string
	// Dev and Optional are set where the file itself says that every way to the package is so.
	Dev, Optional bool

	needs []need
}

type need struct {
	*Package
	dev, optional bool
}

// Lock is a lock file.
type Lock struct {
	Tool Tool
	// Packages is in an order that follows from the file's content.
	Packages []*Package
	// Workspaces lists the folders whose package.json the file covers, relative to its own. Yarn 1 does not say.
	Workspaces []string
	// Names holds every name under which something is installed, aliases too.
	Names map[string]bool

	// projects are the root and its workspaces, where the file says what they need.
	projects []*Package
}

var (
	yarnHeader = regexp.MustCompile(`(?m)^(# yarn lockfile v|  version "|  resolved ")`)
	berryKey   = regexp.MustCompile(`(?m)^"?__metadata"?:`)
	pnpmKey    = regexp.MustCompile(`(?m)^lockfileVersion:`)
	bunKey     = regexp.MustCompile(`^\s*\{\s*("(lockfile|config)Version":\s*\d+,\s*)+"workspaces"`)
)

// Parse tells the format by the text, since a request may name a file anything. Yarn 1 does not record what the
// project itself needs, so manifests gives the root's and the workspaces' package.json where they are at hand.
func Parse(text []byte, manifests ...npm.Fields) (*Lock, error) {
	l := &Lock{Names: map[string]bool{}}
	text = []byte(textfile.WithLF(string(text)))
	var err error
	switch {
	case bunKey.Match(text):
		l.Tool, err = Bun, l.readBun(text)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		l.Tool, err = NPM, l.readNPM(text)
	case pnpmKey.Match(text):
		l.Tool, err = PNPM, l.readPNPM(text)
	case berryKey.Match(text):
		l.Tool, err = Berry, l.readBerry(text)
	case yarnHeader.Match(text):
		l.Tool, err = Yarn, l.readYarn(text, manifests)
	default:
		err = errDamaged(text, "the file is empty, or is no lock file of npm, pnpm, Yarn or Bun")
	}
	if err == nil && len(l.Packages) > maxEntries {
		err = fmt.Errorf("the file has more than the limit of %d entries", maxEntries)
	}
	if err != nil {
		return nil, err
	}
	return l, l.check()
}

const lockAgain = "restore it, or have the package manager write it again"

func (l *Lock) check() error {
	for _, p := range l.Packages {
		switch {
		case p.Origin != Registry:
		case !npm.ValidName(p.Name):
			return fmt.Errorf("%.200q is not the name of an npm package; %s", p.Name, lockAgain)
		case !npm.ValidVersion(p.Version):
			return fmt.Errorf("the file gives no exact version of %s; %s", p.Name, lockAgain)
		}
	}
	return nil
}

// errDamaged names what an editor or a chat has done to the text, or else the symptom.
func errDamaged(text []byte, symptom string) error {
	return errors.New(cmp.Or(yamlfile.PastingMistake(text), symptom+"; "+lockAgain))
}

func errVersion(found, known string) error {
	return fmt.Errorf("the file's format has the version %.20q, and this release reads %s; "+
		"lock with a release of the package manager that writes one of those, or upgrade Pratique", found, known)
}

func errUnlisted(by, name string) error {
	return fmt.Errorf("%.200s needs %.200s, which the file does not list, so it is cut short or damaged; %s", by, name, lockAgain)
}

var gitAddress = regexp.MustCompile(`^(git[+:@]|ssh:|github:|gitlab:|bitbucket:|gist:|https?://codeload\.)|\.git(#|$)|#commit=|^[\w.-]+/[\w.-]+(#|$)|` +
	`^https://(gitlab\.com/.*/(-|repository)/archive|bitbucket\.org/.*/get/).*[0-9a-f]{40}`)

// OriginOf classifies an address, or what a package.json gives in place of a range.
func OriginOf(address string) Origin {
	scheme, _, hasScheme := strings.Cut(address, ":")
	switch {
	case slices.Contains([]string{"file", "link", "portal", "workspace", "exec", "root"}, scheme) && hasScheme,
		strings.HasPrefix(address, "."), strings.HasPrefix(address, "/"), strings.HasPrefix(address, "~/"):
		return Local
	case gitAddress.MatchString(address):
		return Git
	case scheme == "http" || scheme == "https":
		return URL
	case hasScheme && scheme != "npm":
		return Unknown
	}
	return Registry
}

// resolvedAt records the address that a file gives for a package that was asked for by a range. Registries lay out
// their tarballs in many ways, and all have the package's name as a folder.
func (p *Package) resolvedAt(address string) {
	p.Origin = OriginOf(address)
	if u, err := url.Parse(address); p.Origin == URL && err == nil && strings.Contains(u.Path, "/"+p.Name+"/") {
		p.Origin = Registry
	}
	if p.Origin == URL || p.Origin == Git {
		p.Address = address
	}
}

// askedAt records an address that the project gave itself, which is a registry's only in the registries' own layout.
func (p *Package) askedAt(address string) {
	p.resolvedAt(address)
	if p.Origin == Registry && OriginOf(address) == URL && !strings.Contains(address, "/-/") {
		p.Origin, p.Address = URL, address
	}
}

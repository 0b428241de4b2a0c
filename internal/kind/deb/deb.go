// Package deb has what both sides need of Debian packages: their names, the lists that an archive signs, and the
// offline check of the chain from the archive's key to each package.
package deb

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	version "github.com/knqyf263/go-deb-version"
	"github.com/opencontainers/go-digest"
	"github.com/package-url/packageurl-go"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind"
)

const (
	// Kind is the kind's name, and the key of a request item for one package.
	Kind = "deb"
	// Debian and Ubuntu are the archives of the distributions. Any other name is a vendor's.
	Debian, Ubuntu = "debian", "ubuntu"
	// Flat stands for the suite of a repository that has none, which a sources.list writes as "/".
	Flat = "flat"
	// Backports ends the name of a suite from which apt takes only what it is told to.
	Backports = "-backports"
	// AllArchitectures is the architecture of a package that has no machine code.
	AllArchitectures = "all"
)

// Pockets are the suites with a release's later fixes. Their packages are named and served as the release's own.
var Pockets = []string{"updates", "security"}

// Names compares the kind's names. A pattern without a slash is for a package of any suite.
var Names = config.Names{Kind: Kind, Normalize: func(name string) string {
	if !strings.Contains(name, "/") {
		name = "**/" + name
	}
	return strings.ToLower(name)
}}

// Format is the kind's part on both sides.
var Format = kind.Format{
	Name: Kind, Normalize: Names.Normalize, Verify: Verify, Displaces: displaces,
	// An index states no licence, so the inside takes none from the dossier.
	Licenses: func(*core.Artifact, store.Reader) []string { return nil },
}

// maxName is the length of the longest name or version of a package.
const maxName = 200

var (
	suiteForm        = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]{0,62})/(\w[\w.+~-]{0,62}(?:/\w[\w.+~-]{0,62}){0,3})$`)
	packageForm      = regexp.MustCompile(`^[a-z0-9][a-z0-9+._-]*$`)
	versionForm      = regexp.MustCompile(`^[\w.+~:-]+$`)
	architectureForm = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,31}$`)
	sourceForm       = regexp.MustCompile(`^(\S+)(?:\s*\(\s*(\S+)\s*\))?$`)
)

// Suite is one suite of one archive, such as debian/bookworm.
type Suite struct{ Archive, Name string }

func (s Suite) String() string { return s.Archive + "/" + s.Name }

// IsDistribution reports whether the archive is Debian's or Ubuntu's.
func (s Suite) IsDistribution() bool { return s.Archive == Debian || s.Archive == Ubuntu }

// IsBackports reports whether the suite holds a distribution's backports.
func (s Suite) IsBackports() bool { return s.IsDistribution() && strings.HasSuffix(s.Name, Backports) }

// ParseSuite reads ARCHIVE/SUITE. A vendor's suite may have slashes of its own.
func ParseSuite(text string) (Suite, bool) {
	m := suiteForm.FindStringSubmatch(text)
	if m == nil {
		return Suite{}, false
	}
	return Suite{m[1], m[2]}, true
}

// ParseName reads an artifact's name, ARCHIVE/SUITE/PACKAGE.
func ParseName(name string) (s Suite, pkg string, ok bool) {
	at := strings.LastIndex(name, "/")
	s, ok = ParseSuite(name[:max(at, 0)])
	return s, name[at+1:], ok && ValidPackage(name[at+1:])
}

// ValidPackage reports whether a package can have that name.
func ValidPackage(name string) bool { return len(name) <= maxName && packageForm.MatchString(name) }

// ValidVersion reports whether dpkg takes the text as a version.
func ValidVersion(text string) bool {
	return len(text) <= maxName && versionForm.MatchString(text) && version.Valid(text)
}

// ValidArchitecture reports whether an architecture can have that name.
func ValidArchitecture(name string) bool { return architectureForm.MatchString(name) }

// CompareVersions orders two valid versions as dpkg does.
func CompareVersions(a, b string) int {
	x, _ := version.NewVersion(a)
	y, _ := version.NewVersion(b)
	return x.Compare(y)
}

// meta is an artifact's Meta.
type meta struct {
	// Stanza is the package's entry in the signed index, as asUTF8 gives it.
	Stanza string `json:"stanza"`
}

// asUTF8 replaces what JSON cannot hold, such as a maintainer's name in Latin-1, which apt takes.
func asUTF8(entry []byte) []byte {
	if utf8.Valid(entry) {
		return entry
	}
	return bytes.ToValidUTF8(entry, []byte(string(utf8.RuneError)))
}

// StanzaOf is the entry that the signed index has for an artifact.
func StanzaOf(a *core.Artifact) (Stanza, error) {
	var m meta
	if err := json.Unmarshal(a.Meta, &m); err != nil {
		return Stanza{}, fmt.Errorf("read the index entry of %s: %w", a.Ref(), err)
	}
	return ParseStanza(m.Stanza)
}

// Artifact is all that follows from a package's entry in an index that the release lists.
func Artifact(s Suite, r *Release, entry Stanza) (core.Artifact, error) {
	name, number, architecture := entry.Get("Package"), entry.Get("Version"), entry.Get("Architecture")
	if !ValidPackage(name) || !ValidVersion(number) || !ValidArchitecture(architecture) {
		return core.Artifact{}, fmt.Errorf("the index entry of %.100q has no valid name, version or architecture", name)
	}
	file, ok := parseFile(entry.Get("SHA256"), entry.Get("Size"))
	if !ok || file.Size == 0 {
		return core.Artifact{}, fmt.Errorf("the index entry of %s %s has no SHA256 or no size, so nothing vouches for its bytes", name, number)
	}
	withoutEpoch := number[strings.LastIndex(number, ":")+1:]
	file.Path, file.Role = name+"_"+withoutEpoch+"_"+architecture+".deb", core.Content
	encoded, err := json.Marshal(meta{string(asUTF8([]byte(entry.text)))})
	if err != nil {
		return core.Artifact{}, err
	}
	return core.Artifact{
		Kind: Kind, Name: s.String() + "/" + name, Version: number, Variant: architecture,
		Digest: file.Digest, Files: []core.File{file}, Meta: encoded, PURL: packageURL(s, r, entry),
	}, nil
}

// packageURL names a distribution only for the packages that its advisories are about, which backports are not.
// Advisories go by the source package, which the qualifier "upstream" gives.
func packageURL(s Suite, r *Release, entry Stanza) string {
	qualifiers := map[string]string{"arch": entry.Get("Architecture")}
	if number := r.number(s); number != "" {
		qualifiers["distro"] = s.Archive + "-" + number
	}
	if m := sourceForm.FindStringSubmatch(entry.Get("Source")); m != nil {
		qualifiers["upstream"] = strings.TrimSuffix(m[1]+"@"+m[2], "@")
	}
	purl := packageurl.NewPackageURL(packageurl.TypeDebian, s.Archive, entry.Get("Package"), entry.Get("Version"),
		packageurl.QualifiersFromMap(qualifiers), "")
	return purl.ToString()
}

// displaces holds for two files between which apt cannot tell: 1.0 and 0:1.0, or "all" and any one architecture.
func displaces(next, held *core.Artifact) bool {
	sameMachines := next.Variant == held.Variant || next.Variant == AllArchitectures || held.Variant == AllArchitectures
	return sameMachines && next.Digest != held.Digest && CompareVersions(next.Version, held.Version) == 0
}

func sha256Of(hex string) digest.Digest {
	return digest.NewDigestFromEncoded(digest.SHA256, strings.ToLower(hex))
}

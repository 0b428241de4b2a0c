package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind/git"
	"github.com/pratique/pratique/internal/kind/npm"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
	"github.com/pratique/pratique/internal/outside/pulling"
)

// pin is one package as a lock file has it, and one line of an npm-packages item.
type pin struct {
	name, version string
	// integrity is empty where the file has none. url is set for a tarball that is no registry's.
	integrity, tag, url string
	direct              bool
	// git is set for a package from Git, which has no more than a name besides. alwaysBuilt is as in repository.
	git         git.Reference
	alwaysBuilt bool
}

// builtWord marks the line of a Git dependency that is built whatever its scripts are.
const builtWord = "built"

func (p pin) String() string {
	if p.git.Name != "" {
		return p.name + " git=" + p.git.String() + map[bool]string{true: " " + builtWord}[p.alwaysBuilt]
	}
	words := strings.Fields(p.name + "@" + p.version + " " + p.integrity)
	if p.tag != "" {
		words = append(words, "tag="+p.tag)
	}
	if p.url != "" {
		words = append(words, "url="+p.url)
	}
	return strings.Join(words, " ")
}

func parsePin(line string, direct bool) (pin, error) {
	p := pin{direct: direct}
	if name, address, found := strings.Cut(line, " git="); found {
		var err error
		address, p.alwaysBuilt = strings.CutSuffix(address, " "+builtWord)
		if p.git, err = git.Parse(address); err != nil {
			return p, fault.Usage.Errorf("the Git dependency %.100q: %w", name, err)
		}
		p.name = name
		return p, nil
	}
	for i, word := range strings.Fields(line) {
		switch key, value, _ := strings.Cut(word, "="); {
		case i == 0:
			p.name, p.version = npm.SplitRef(word)
		case key == "tag":
			p.tag = value
		case key == "url":
			p.url = value
		default:
			p.integrity = strings.TrimSpace(p.integrity + " " + word)
		}
	}
	_, hashed := strongest(p.integrity)
	tag, errTag := npm.ParseSpec(p.name, p.tag)
	switch {
	case !npm.ValidName(p.name) || !npm.ValidVersion(p.version) || errTag != nil || tag.Tag != p.tag || p.integrity != "" && !hashed:
		return p, fault.Usage.Errorf("%.100q is not NAME@VERSION with an integrity value; write the request again with \"import request\"", line)
	case p.url != "" && (!hashed || !plainURL(p.url)):
		return p, fault.Usage.Errorf("the url of %s needs an integrity value, and can have no user or query", p.name)
	}
	return p, nil
}

// pinOf gives the reason where a package cannot be pinned. That names no address, which may be in-house.
func pinOf(s lockfile.Selected, tool lockfile.Tool) (p pin, err error) {
	p = pin{name: s.Name, version: s.Version, integrity: s.Integrity, tag: s.Tag, direct: s.Direct}
	_, hashed := strongest(s.Integrity)
	switch {
	case s.Origin == lockfile.Registry:
		return p, nil
	case s.Origin == lockfile.Git:
		p.git, err = gitReference(s.Address)
		p.git.Folder, p.alwaysBuilt = cmp.Or(p.git.Folder, s.Folder), tool == lockfile.Berry
		if !npm.ValidName(p.name) {
			p.name = "unnamed"
		}
		return p, err
	case s.Origin != lockfile.URL:
		return p, errors.New("the lock file takes it from neither a registry nor a URL")
	case !hashed || !npm.ValidName(s.Name) || !npm.ValidVersion(s.Version):
		return p, errors.New("the lock file takes it from a URL, without the version and the hash of the tarball")
	case !plainURL(s.Address):
		return p, errors.New("the lock file takes it from a URL with a user or a query, which may hold a secret")
	}
	p.url = s.Address
	return p, nil
}

// plainURL reports whether an address can stand in a request.
func plainURL(address string) bool {
	return lockfile.OriginOf(address) == lockfile.URL && !strings.ContainsAny(address, " \t?#") && pulling.Shown(address) == address
}

// label names a package that cannot be pinned. Some formats have its address in place of a name.
func label(p pin) string {
	switch {
	case !npm.ValidName(p.name):
		return "a package without a name"
	case !npm.ValidVersion(p.version):
		return p.name
	}
	return p.name + "@" + p.version
}

// pins lists what an install from the lock file asks for on the target, and reports what cannot be pinned.
func (r *resolver) pins(lock *lockfile.Lock, omitDev bool) (pins []pin) {
	for _, s := range lock.Select(r.fitsLocked, omitDev) {
		if p, err := pinOf(s, lock.Tool); err == nil {
			pins = append(pins, p)
		} else if !r.internal(s.Name) {
			r.job.Missing(r.item, npm.Kind+":"+label(p), err.Error())
		}
	}
	return pins
}

// lockFile takes exactly what an install from the file would.
func (r *resolver) lockFile(ctx context.Context) error {
	text, err := pulling.ReadLock(r.job, r.item.Ref)
	if err != nil {
		return err
	}
	lock, err := lockfile.Parse(text)
	if err != nil {
		return fault.Usage.Errorf("read %s: %w", r.item.Ref, err)
	}
	if len(lock.Select(r.fitsLocked, r.omitDev)) == 0 {
		return fault.Usage.Errorf("%s lists no public package for these platforms", r.item.Ref)
	}
	return r.locked(ctx, r.pins(lock, r.omitDev))
}

// packageList takes what "import request" has written for a project: its pins, then what it has only ranges of.
func (r *resolver) packageList(ctx context.Context) error {
	var pins []pin
	for _, option := range []string{optionDirect, optionIndirect} {
		for _, line := range r.item.Options[option] {
			p, err := parsePin(line, option == optionDirect)
			if err != nil {
				return err
			}
			pins = append(pins, p)
		}
	}
	var wants []*want
	for _, ref := range r.item.Options[optionRanges] {
		name, spec := npm.SplitRef(ref)
		w := wantOf(npm.Dependency{Name: name, Spec: spec}, nil)
		if w.err != nil {
			return fault.Usage.Errorf("%w", w.err)
		}
		w.direct, wants = true, append(wants, w)
	}
	if err := r.locked(ctx, pins); err != nil {
		return err
	}
	return r.resolve(ctx, wants)
}

func (r *resolver) locked(ctx context.Context, pins []pin) error {
	// All are chosen before any is downloaded, so that each is checked against every hash that the file gives it.
	_, err := r.meet(ctx, wantsOf(pins, nil))
	r.trace()
	return err
}

func wantsOf(pins []pin, from *pick) []*want {
	wants := make([]*want, len(pins))
	for i, p := range pins {
		wants[i] = &want{Spec: npm.Spec{Name: p.name, Text: p.version, Exact: p.version}, pin: &pins[i], git: p.git, from: from, direct: p.direct && from == nil}
	}
	return wants
}

// trace says what brought each locked package, and what was left out. It goes by the packages' own manifests, since
// a request does not carry the lock file's graph.
func (r *resolver) trace() {
	queue := slices.DeleteFunc(slices.Clone(r.all), func(p *pick) bool { return !p.Requested })
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		for _, d := range p.manifest.Dependencies {
			s, _ := npm.ParseSpec(d.Name, d.Spec)
			candidates := r.picked[s.Name]
			switch {
			case r.internal(s.Name):
				p.omit(s.Name, errInternal)
			case len(candidates) == 0 && d.Need == npm.Optional:
				p.omit(d.Name, errPlatform)
			}
			// An override may have put a version in its place that the range does not allow.
			overridden := !slices.ContainsFunc(candidates, func(next *pick) bool { return s.Matches(next.Version) })
			for _, next := range candidates {
				if !next.Requested && next.Via == nil && (overridden || s.Matches(next.Version)) {
					next.Via, queue = pulling.Via(&p.Artifact), append(queue, next)
				}
			}
		}
	}
}

// shrinkwrapped is what a package's own npm-shrinkwrap.json locks. npm installs all of it, development
// dependencies too.
func (r *resolver) shrinkwrapped(p *pick) []*want {
	if p.shrinkwrap == nil {
		return nil
	}
	lock, err := lockfile.Parse(p.shrinkwrap)
	if err != nil {
		p.note("shrinkwrap", core.Notice, core.Low, fmt.Sprintf("its dependencies are taken by their ranges, since its npm-shrinkwrap.json cannot be read: %v", err))
		return nil
	}
	p.shrinkwrap, p.meta.Shrinkwrap = nil, true
	p.Meta = p.meta.JSON()
	return wantsOf(r.pins(lock, false), p)
}

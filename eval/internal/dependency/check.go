// Package dependency finds what a diff newly depends on, and looks that up in the catalogue. It runs nothing.
package dependency

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"deps.dev/util/semver"

	"github.com/pratique/pratique/eval/internal/worktree"
	"github.com/pratique/pratique/internal/base/display"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/inside/harness"
)

// CheckName names the check.
const CheckName = "dependencies"

// The limits of one diff, and of the search for the repository's own packages.
const (
	maxNew       = 20_000
	maxManifests = 1000
)

// Holding is what the inside has of one name.
type Holding struct {
	// Internal says that the name is the site's own.
	Internal bool
	Released []string
	// Withheld says by version why it is here and not served.
	Withheld map[string]string
}

// Catalog looks a name up. It only reads.
type Catalog func(kind, name string) (Holding, error)

// need is one dependency as a file states it.
type need struct {
	kind, name string
	// versions is a version, a range in the kind's own syntax, or empty for any.
	versions string
	// address is set where it does not come from a registry.
	address string
	// optional is set where a build here may never fetch it, as with another platform's package.
	optional bool
}

func (n need) String() string {
	address := credentials.ReplaceAllString(n.address, "://")
	return display.Line(fmt.Sprintf("%s:%.200s %.100s%.200s", n.kind, n.name, n.versions, address))
}

// credentials matches the user and the password in an address, which would else stand in a pull request's text.
var credentials = regexp.MustCompile(`://[^/\s]*@`)

// manifest is what one file says.
type manifest struct {
	// own is the name of the package that the file describes, or for Maven its group.
	own   string
	needs []need
	// partial is set where the file may have needs that were not read.
	partial bool
}

// checking is one diff under way.
type checking struct {
	catalog  Catalog
	repo     *worktree.Repo
	from, to worktree.Tree
	// own holds the names of the repository's own packages, once they were wanted.
	own          map[string]bool
	faults, gaps []string
	found        int
}

// Check fails for a new dependency that the mirrors would not serve. It is skipped where nothing fails and something
// could not be judged. paths are the files that differ between the trees.
func Check(ctx context.Context, catalog Catalog, repo *worktree.Repo, from, to worktree.Tree, paths []string) (core.Check, error) {
	c := &checking{catalog: catalog, repo: repo, from: from, to: to}
	var added []need
	for _, file := range paths {
		added = append(added, c.newIn(ctx, file)...)
	}
	if len(added) > maxNew {
		c.faults, added = append(c.faults, fmt.Sprintf("it adds over %d", maxNew)), nil
	}
	seen := map[need]bool{}
	for _, n := range added {
		if seen[n] {
			continue
		}
		seen[n] = true
		if err := c.judge(ctx, n); err != nil {
			return core.Check{}, err
		}
	}
	check := core.Check{Name: CheckName, Status: core.Passed}
	switch {
	case len(c.faults) > 0:
		check.Status, check.Detail = core.Failed, "the diff's dependencies are not all in the catalogue: "+display.Some(c.faults)
	case len(c.gaps) > 0:
		check.Status, check.Detail = core.Skipped, fmt.Sprintf("%d found in the catalogue; not judged: %s", c.found, display.Some(c.gaps))
	case c.found > 0:
		check.Detail = fmt.Sprintf("%d found in the catalogue", c.found)
	}
	return check, ctx.Err()
}

// newIn lists what a file needs after the diff and did not need before.
func (c *checking) newIn(ctx context.Context, file string) []need {
	read, known := readerOf(file)
	if !known {
		return nil
	}
	before, _ := c.repo.Read(ctx, c.from, file)
	after, present := c.repo.Read(ctx, c.to, file)
	switch {
	case !present && !c.repo.Has(ctx, c.to, file):
		return nil
	case strings.Count(after, harness.HostAddress) > strings.Count(before, harness.HostAddress):
		c.faults = append(c.faults, display.Line(file)+" names the sandbox's own address "+harness.HostAddress+" (take those URLs out)")
		return nil
	case read == nil || !present:
		c.gaps = append(c.gaps, display.Line(file)+" (not read)")
		return nil
	}
	old, oldErr := read(withoutMark(before))
	now, err := read(withoutMark(after))
	if err != nil && oldErr != nil && before != "" {
		c.gaps = append(c.gaps, display.Line(file)+" (not readable before the diff either)")
		return nil
	} else if err != nil {
		c.faults = append(c.faults, display.Line(fmt.Sprintf("%s cannot be read (%.200v)", file, err)))
		return nil
	}
	if now.partial {
		c.gaps = append(c.gaps, display.Line(file)+" (its extras, and what it works out in code)")
	}
	had := map[need]bool{}
	for _, n := range old.needs {
		had[n] = true
	}
	return slices.DeleteFunc(now.needs, func(n need) bool { return had[n] })
}

func withoutMark(text string) string { return strings.TrimPrefix(text, "\uFEFF") }

func (c *checking) judge(ctx context.Context, n need) error {
	if n.address != "" {
		c.faults = append(c.faults, n.String()+" (comes from no registry)")
		return nil
	}
	held, err := c.catalog(n.kind, n.name)
	if err != nil || held.Internal {
		return err
	}
	if slices.ContainsFunc(held.Released, n.allows) {
		c.found++
		return nil
	}
	withheld := slices.Sorted(maps.Keys(held.Withheld))
	if at := slices.IndexFunc(withheld, n.allows); at >= 0 {
		c.faults = append(c.faults, n.String()+" ("+held.Withheld[withheld[at]]+")")
		return nil
	}
	switch isOwn, err := c.isOwn(ctx, n); {
	case err != nil || isOwn:
		return err
	case n.optional:
		c.gaps = append(c.gaps, n.String()+" (absent, and not needed by every build)")
	case len(held.Released) > 0:
		c.faults = append(c.faults, n.String()+" (it has "+display.Some(held.Released)+")")
	default:
		c.faults = append(c.faults, n.String())
	}
	return nil
}

var rangeSyntax = map[string]semver.System{npmKind: semver.NPM, pypiKind: semver.PyPI, mavenKind: semver.Maven}

func (n need) allows(version string) bool {
	if n.versions == "" || n.versions == version {
		return true
	}
	system, hasRanges := rangeSyntax[n.kind]
	if !hasRanges || n.kind == mavenKind && !strings.ContainsAny(n.versions, "[(") { // Maven fetches a plain version as it is
		return false
	}
	constraint, err := system.ParseConstraint(n.versions)
	return err == nil && constraint.Match(version)
}

// isOwn reports whether one of the repository's own manifests describes the package.
func (c *checking) isOwn(ctx context.Context, n need) (bool, error) {
	if c.own == nil {
		files, err := c.repo.Files(ctx, c.to)
		if err != nil && !worktree.IsTooLarge(err) {
			return false, err
		}
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(file string) bool { return ownKinds[path.Base(file)] == "" })
		c.own = map[string]bool{}
		for _, file := range names[:min(len(names), maxManifests)] {
			text, _ := c.repo.Read(ctx, c.to, file)
			read, _ := readerOf(file)
			m, _ := read(withoutMark(text)) // one that cannot be read describes nothing
			c.own[ownKinds[path.Base(file)]+" "+m.own] = true
		}
	}
	name, _, _ := strings.Cut(n.name, ":")
	return c.own[n.kind+" "+name], nil
}

package source

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"

	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind/git"
	gitSource "github.com/pratique/pratique/internal/kind/git/source"
	"github.com/pratique/pratique/internal/kind/npm"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
	"github.com/pratique/pratique/internal/outside/pulling"
)

// maxRepositories is the most Git dependencies that one item may bring.
const maxRepositories = 1000

// repository is a package that comes from Git. The package manager clones it and, if it has a script that builds it,
// installs its development dependencies there, which the project's lock file does not list.
type repository struct {
	gitSource.Dependency
	// locked is set where a lock file lists what it needs to run, and alwaysBuilt where Yarn 2 or later will install it.
	locked, alwaysBuilt bool
}

var (
	// ownerAndName is how npm lets a repository on GitHub be named.
	ownerAndName = regexp.MustCompile(`^[\w-][\w.-]*/[\w.-]+(#|$)`)
	// unaskedScripts are run by an install from Git. buildScripts make one of the package managers install there.
	unaskedScripts = []string{"preinstall", "install", "postinstall", "prepare", "prepack"}
	buildScripts   = append([]string{"build", "prepublish", "publish"}, unaskedScripts...)
	ownLocks       = []string{"npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"}
)

// gitReference reads what a lock file or a package.json gives in the place of a range.
func gitReference(address string) (git.Reference, error) {
	if ownerAndName.MatchString(address) {
		address = "github:" + address
	}
	ref, err := git.Parse(address)
	if err != nil {
		return ref, fmt.Errorf("it comes from Git, and %w", err)
	}
	return ref, nil
}

// wantOf is a dependency that a package.json names.
func wantOf(d npm.Dependency, from *pick) *want {
	w := &want{optional: d.Need == npm.Optional, from: from}
	w.Spec, w.err = npm.ParseSpec(d.Name, d.Spec)
	if lockfile.OriginOf(d.Spec) == lockfile.Git {
		w.git, w.err = gitReference(d.Spec)
	}
	return w
}

// queue notes a repository that is to be taken.
func (r *resolver) queue(w *want) {
	i := slices.IndexFunc(r.repositories, func(other *repository) bool { return other.Reference == w.git })
	if i >= 0 {
		r.repositories[i].Direct = r.repositories[i].Direct || w.direct
		return
	}
	next := &repository{Dependency: gitSource.Dependency{Reference: w.git, Direct: w.direct}, locked: w.pin != nil}
	next.alwaysBuilt = next.locked && w.pin.alwaysBuilt
	if w.from != nil {
		next.Via = pulling.Via(&w.from.Artifact)
	}
	r.repositories = append(r.repositories, next)
}

// takeRepositories takes those in the queue and all that they need, which may be further repositories.
func (r *resolver) takeRepositories(ctx context.Context, dryRun bool) error {
	for done := 0; done < len(r.repositories); {
		if len(r.repositories) > maxRepositories {
			return fmt.Errorf("the item needs more than the limit of %d Git repositories", maxRepositories)
		}
		next := slices.Clone(r.repositories[done:])
		done += len(next)
		err := pulling.Each(ctx, r.job, next, func(ctx context.Context, repo *repository) error {
			if dryRun {
				return repo.Plan(ctx, r.job, r.item)
			}
			return repo.Pull(ctx, r.job, r.item, append([]string{npm.ManifestFile}, ownLocks...)...)
		})
		if err != nil {
			return err
		}
		for _, repo := range next {
			if err := r.takeNeeds(ctx, repo); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *resolver) takeNeeds(ctx context.Context, repo *repository) error {
	var f npm.Fields
	if json.Unmarshal(repo.Files[npm.ManifestFile], &f, npm.Lenient) != nil {
		return nil // the package manager finds nothing to install there either
	}
	from := &pick{Artifact: repo.Artifacts[0]}
	defer func() { repo.Artifacts[0] = from.Artifact }()
	scripts := npm.Field[map[string]string](f, "scripts")
	has := func(script string) bool { return scripts[script] != "" }
	for _, script := range unaskedScripts {
		if has(script) {
			from.Findings = append(from.Findings, core.Finding{ID: script, Category: core.InstallScript, Severity: core.Medium, Check: core.CheckHash,
				Path: npm.ManifestFile, Title: fmt.Sprintf("the package's %s script is run unasked", script)})
		}
	}
	dependencies := f.Manifest().Dependencies
	switch {
	case repo.alwaysBuilt || f["workspaces"] != nil || slices.ContainsFunc(buildScripts, has):
		dependencies = append(dependencies, f.DevDependencies()...)
		if err := r.takeOwnLocks(ctx, repo, from); err != nil {
			return err
		}
		if f["workspaces"] != nil && !slices.ContainsFunc(ownLocks, func(name string) bool { return repo.Files[name] != nil }) {
			r.job.Missing(r.item, "what the workspaces of "+from.Ref()+" need", "the repository has no lock file that lists it")
		}
	case repo.locked:
		return nil
	}
	var wants []*want
	for _, d := range dependencies {
		if d.Need != npm.OptionalPeer && lockfile.OriginOf(d.Spec) != lockfile.Local {
			wants = append(wants, wantOf(d, from))
		}
	}
	return r.resolve(ctx, wants)
}

// takeOwnLocks takes what the repository's own lock files list, since an install within it goes by one of them.
func (r *resolver) takeOwnLocks(ctx context.Context, repo *repository, from *pick) error {
	for _, name := range ownLocks {
		if repo.Files[name] == nil {
			continue
		}
		lock, err := lockfile.Parse(repo.Files[name])
		if err != nil {
			r.job.Missing(r.item, fmt.Sprintf("what %s of %s lists", name, from.Ref()), err.Error())
			continue
		}
		if _, err := r.meet(ctx, wantsOf(r.pins(lock, false), from)); err != nil {
			return err
		}
	}
	return nil
}

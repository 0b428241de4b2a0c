package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/pratique/pratique/internal/base/display"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/kind/deb"
	"github.com/pratique/pratique/internal/outside/pulling"
	"github.com/pratique/pratique/internal/trust"
)

// universe is all the packages that an item may take for one architecture.
type universe struct {
	job          *kind.Job
	architecture string
	repositories []*repository
	indexes      []*index
	// offers remembers by name what offering has found, and read each entry that has been parsed.
	offers map[string][]*candidate
	read   map[place]*candidate
	// err is the first entry that could not be read.
	err error
}

type place struct {
	index *index
	span
}

// openUniverse reads the suites that the item names, and its distribution with the pockets.
func openUniverse(ctx context.Context, job *kind.Job, o *order, architecture string) (*universe, error) {
	u := &universe{job: job, architecture: architecture, offers: map[string][]*candidate{}, read: map[place]*candidate{}}
	rules, err := trust.Inline(job.Home, job.Config.Trust)
	if err != nil {
		return nil, err
	}
	if err := u.locateAll(o); err != nil {
		return nil, err
	}
	indexes, err := pulling.Map(ctx, job, u.repositories, func(ctx context.Context, r *repository) ([]*index, error) {
		// A trust rule may be for some of a suite's packages, so it is chosen by one that the item names.
		named, _ := lo.Find(o.wanted, func(w wanted) bool { return cmp.Or(w.suite, o.distribution) == r.suite })
		if err := r.open(ctx, o, rules, cmp.Or(named.name, "dpkg")); err != nil {
			return nil, err
		}
		paths, err := r.indexPaths(o.components, architecture)
		if err != nil {
			return nil, err
		}
		return pulling.Map(ctx, job, paths, r.readIndex)
	})
	if err != nil {
		return nil, err
	}
	u.indexes = slices.Concat(indexes...)
	return u, nil
}

// checkComponents refuses one that none of the suites has.
func (u *universe) checkComponents(asked []string) error {
	offered := lo.Uniq(lo.FlatMap(u.repositories, func(r *repository, _ int) []string { return r.components(u.architecture) }))
	if unknown := lo.Without(asked, offered...); len(unknown) > 0 {
		return fault.Usage.Errorf("there is no component %s, only %s", unknown[0], display.Some(offered))
	}
	return nil
}

func (u *universe) locateAll(o *order) error {
	suites := []deb.Suite{o.distribution}
	for _, w := range o.wanted {
		suites = append(suites, w.suite)
	}
	for _, s := range lo.Uniq(lo.Compact(suites)) {
		pockets := []string{""}
		if s == o.distribution && s.Name != "sid" {
			pockets = append(pockets, o.pockets...)
		}
		for _, pocket := range pockets {
			r, err := locate(u.job, s, pocket, u.architecture)
			if err != nil {
				return err
			}
			u.repositories = append(u.repositories, r)
		}
	}
	return nil
}

var priorities = []string{"optional", "standard", "important", "required"}

// offering lists the packages that have a name or provide it, in the order in which apt prefers them: those that have
// it, then by priority, and of one package the newest version that is no backport. The site's own are left out.
func (u *universe) offering(name string) []*candidate {
	if list, known := u.offers[name]; known {
		return list
	}
	var list []*candidate
	for _, x := range u.indexes {
		for _, at := range slices.Concat(x.packages[name], x.providers[name]) {
			if c := u.candidateAt(place{x, at}); c != nil && !u.job.Config.IsInternal(deb.Names, x.suite.String()+"/"+c.name) {
				list = append(list, c)
			}
		}
	}
	rank := map[string]int{}
	for _, c := range list {
		rank[c.name] = max(rank[c.name], slices.Index(priorities, c.entry.Get("Priority")))
	}
	rank[name] = len(priorities)
	backport := func(c *candidate) int { return lo.Ternary(c.isBackport(), 1, 0) }
	slices.SortStableFunc(list, func(a, b *candidate) int {
		if order := cmp.Or(rank[b.name]-rank[a.name], cmp.Compare(a.name, b.name), backport(a)-backport(b)); order != 0 {
			return order
		}
		return deb.CompareVersions(b.version, a.version)
	})
	u.offers[name] = list
	return list
}

func (u *universe) candidateAt(p place) *candidate {
	if c, known := u.read[p]; known {
		return c
	}
	entry, err := p.index.entry(p.span)
	if err == nil {
		u.read[p], err = newCandidate(entry, p.index, u.architecture)
	}
	if err != nil && u.err == nil {
		u.err = fmt.Errorf("read %s of %s: %w", p.index.file.Path, p.index.repository, err)
	}
	return u.read[p]
}

// find picks the package that an item names. Like apt, it takes the one provider of a name that no package has.
func (u *universe) find(w wanted) (*candidate, error) {
	offers := lo.Filter(u.offering(w.name), func(c *candidate, _ int) bool { return c.from.suite == w.suite })
	own := lo.Filter(offers, func(c *candidate, _ int) bool { return c.name == w.name })
	for _, c := range own {
		if w.version == "" || deb.CompareVersions(c.version, w.version) == 0 {
			return c, nil
		}
	}
	providers := lo.Uniq(lo.Map(offers, func(c *candidate, _ int) string { return c.name }))
	switch {
	case u.err != nil:
		return nil, u.err
	case len(own) > 0:
		versions := lo.Uniq(lo.Map(own, func(c *candidate, _ int) string { return c.version }))
		return nil, fault.Usage.Errorf("%s has no version %s of %s, only %s", w.suite, w.version, w.name, display.Some(versions))
	case len(providers) == 1 && w.version == "":
		return offers[0], nil
	case len(providers) > 0:
		return nil, fault.Usage.Errorf("%s is a virtual package; name one that provides it: %s", w.name, display.Some(providers))
	}
	return nil, fault.Usage.Errorf("%s has no package %s for %s; check the name, or name the component that has it under components",
		w.suite, w.name, u.architecture)
}

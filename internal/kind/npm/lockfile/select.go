package lockfile

import "slices"

// Selected is a package that an install asks for.
type Selected struct {
	*Package
	// Direct is set where the project or one of its workspaces names the package.
	Direct bool
}

// Select lists, in the file's order, the packages that an install takes from elsewhere. fits says whether an optional
// one is for one of the platforms. Yarn's files do not tell development dependencies apart, so omitDev leaves them in.
func (l *Lock) Select(fits func(*Package) bool, omitDev bool) (selected []Selected) {
	roots, direct := l.roots()
	taken := map[*Package]bool{}
	// Berry fetches what a package for another platform needs, though not that package.
	passed := map[*Package]bool{}
	for queue := roots; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if taken[n.Package] || omitDev && (n.dev || n.Dev) {
			continue
		}
		taken[n.Package] = !n.optional && !n.Optional || fits(n.Package)
		if !passed[n.Package] && (taken[n.Package] || l.Tool == Berry) {
			passed[n.Package] = true
			queue = append(queue, n.needs...)
		}
	}
	for _, p := range l.Packages {
		if taken[p] && p.Origin != Local {
			selected = append(selected, Selected{p, direct[p]})
		}
	}
	return selected
}

// roots are the projects and whatever they do not lead to, so that no entry is left out because its way was not
// understood. Where the file has no projects, what nothing needs counts as their own choice.
func (l *Lock) roots() (roots []need, direct map[*Package]bool) {
	direct = map[*Package]bool{}
	reached := map[*Package]bool{}
	add := func(p *Package) {
		roots = append(roots, need{Package: p})
		for queue := []need{{Package: p}}; len(queue) > 0; queue = queue[1:] {
			if n := queue[0]; !reached[n.Package] {
				reached[n.Package] = true
				queue = append(queue, n.needs...)
			}
		}
	}
	for _, project := range l.projects {
		add(project)
		for _, n := range project.needs {
			direct[n.Package] = true
		}
	}
	needed := map[*Package]bool{}
	for queue := slices.Clone(l.Packages); len(queue) > 0; queue = queue[1:] {
		for _, n := range queue[0].needs {
			if !needed[n.Package] {
				needed[n.Package], queue = true, append(queue, n.Package)
			}
		}
	}
	for _, inCycle := range []bool{false, true} {
		for _, p := range l.Packages {
			if !reached[p] && needed[p] == inCycle {
				add(p)
				direct[p] = len(l.projects) == 0
			}
		}
	}
	return roots, direct
}

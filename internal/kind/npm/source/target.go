package source

import (
	"cmp"
	"slices"
	"strings"

	"deps.dev/util/semver"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind/npm"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
	"github.com/pratique/pratique/internal/outside/pulling"
)

// target is where the packages will be installed.
type target struct {
	platforms []pulling.Platform
	// node is empty where the item does not say.
	node    string
	omitDev bool
}

func targetOf(item core.Item) (t target, err error) {
	for _, omit := range item.Options["omit"] {
		if omit != "dev" {
			return t, fault.Usage.Errorf("omit is %q; only dev can be left out", omit)
		}
		t.omitDev = true
	}
	if text := item.Option("node"); text != "" {
		// "22" stands for a current release of that line, not for its first.
		t.node = npm.CleanVersion(text)
		t.node += strings.Repeat(".999", max(2-strings.Count(t.node, "."), 0))
		if !npm.ValidVersion(t.node) {
			return t, fault.Usage.Errorf("node is %q; write a version, such as 22 or 22.11.0", text)
		}
	}
	t.platforms, err = pulling.Platforms(item)
	return t, err
}

// fits reports whether npm would install the package on one of the platforms.
func (t target) fits(m npm.Manifest) bool {
	names := map[string]string{"windows": "win32", "amd64": "x64"}
	return slices.ContainsFunc(t.platforms, func(p pulling.Platform) bool {
		libc := "glibc"
		if p.Musl {
			libc = "musl"
		}
		return npm.Admits(m.OS, cmp.Or(names[p.OS], p.OS)) && npm.Admits(m.CPU, cmp.Or(names[p.Arch], p.Arch)) &&
			(len(m.Libc) == 0 || p.OS == "linux" && npm.Admits(m.Libc, libc))
	})
}

func (t target) fitsLocked(p *lockfile.Package) bool {
	return t.fits(npm.Manifest{OS: p.OS, CPU: p.CPU, Libc: p.Libc})
}

func (t target) runs(m npm.Manifest) bool {
	if t.node == "" || m.Node == "" {
		return true
	}
	engines, err := semver.NPM.ParseConstraint(m.Node)
	return err != nil || engines.Match(t.node)
}

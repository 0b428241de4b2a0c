package dependency

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/samber/lo"

	"github.com/pratique/pratique/eval/internal/worktree"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/standin/bugs"
	"github.com/pratique/pratique/internal/dev/testkit"
)

func stock(kind, name string) (Holding, error) {
	return map[string]Holding{
		"npm react":           {Released: []string{"19.1.0"}, Withheld: map[string]string{"18.0.0": "it was recalled"}},
		"npm @bank/ui":        {Internal: true},
		"pypi django-ninja":   {Released: []string{"1.4.0"}},
		"maven org.lib:core":  {Released: []string{"2.0"}},
		"go example.org/uuid": {Released: []string{"v1.6.0"}},
	}[kind+" "+name], nil
}

func pom(group, artifact, version string) string {
	return "<project><groupId>com.bank</groupId><properties><v>2.0</v></properties><dependencies><dependency><groupId>" + group +
		"</groupId><artifactId>" + artifact + "</artifactId><version>" + version + "</version></dependency></dependencies></project>"
}

func TestOnlyWhatTheMirrorsServeMayBeAdded(t *testing.T) {
	const old = `{"name": "app", "dependencies": {"old": "1.0.0"`
	before := map[string]string{"package.json": old + "}}\n", "web/package.json": `{"name": "sibling"}` + "\n", "pom.xml": pom("org.lib", "core", "${v}") + "\n"}
	files, source := fstest.MapFS{}, t.TempDir()
	for name, text := range before {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	commit := testkit.Must(bugs.Commit(source, files))
	repo := testkit.Must(worktree.Open(t.Context(), source, filepath.Join(t.TempDir(), "repo")))
	base := testkit.Must(repo.Tree(t.Context(), commit))
	for _, c := range []struct {
		file, text string
		status     core.Status
		detail     string
	}{
		{"package.json", old + `, "react": "^19.0.0", "@bank/ui": "1", "sibling": "*", "x": "workspace:*"}}`, core.Passed, "1 found"},
		{"package.json", old + `, "r": "npm:react@20"}}`, core.Failed, "npm:react 20 (it has 19.1.0)"},
		{"package.json", old + `, "react": "18.0.0"}}`, core.Failed, "it was recalled"},
		{"package.json", old + `, "react": "github:someone/react"}}`, core.Failed, "comes from no registry"},
		{"package.json", old, core.Failed, "cannot be read"},
		{"package-lock.json", `{"packages": {"": {}, "node_modules/a/node_modules/b": {"version": "1.0.0"}}}`, core.Failed, "npm:b 1.0.0"},
		{"package-lock.json", `{"packages": {"node_modules/fsevents": {"version": "2.3.3", "optional": true}}}`, core.Skipped, "npm:fsevents"},
		{"package-lock.json", `{"dependencies": {"react": {"version": "19.1.0", "dependencies": {"b": {"version": "1.0.0"}}}}}`, core.Failed, "npm:b"},
		{"yarn.lock", `resolved "http://127.0.0.1:4000/npm/a.tgz"`, core.Failed, "the sandbox's own address"},
		{"yarn.lock", "# yarn lockfile v1\n\nreact@^19:\n  version \"19.1.0\"", core.Passed, "1 found"},
		{"yarn.lock", "# yarn lockfile v1\n\nreact@^18:\n  version \"18.0.0\"", core.Failed, "it was recalled"},
		{"pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages: [", core.Failed, "cannot be read"},
		{"setup.py", "setup(install_requires=['django-ninja>=1'])", core.Passed, "1 found"},
		{"setup.py", "setup(install_requires=['django-ninja>=1', 'ruff'])", core.Failed, ": pypi:ruff"},
		{"setup.py", "setup(install_requires=read('needs'))", core.Skipped, "works out in code"},
		{"setup.cfg", "[options]\ninstall_requires =\n  django-ninja<1", core.Failed, "<1 (it has 1.4.0)"},
		{"Pipfile", "[requires]\npython_version = '3'\n[packages]\nDjango_Ninja = '*'\nown = {path = '.'}", core.Passed, "1 found"},
		{"Pipfile", "[docs]\na = {git = 'https://me:secret@example.org/a'}", core.Failed, "pypi:a https://example.org/a (comes from"},
		{"Pipfile.lock", `{"_meta": {"hash": {}}, "develop": {"django-ninja": {"version": "==1.3", "markers": "python_version >= '3'"}}}`, core.Failed, "==1.3 (it has"},
		{"Pipfile.lock", `{"default": {"colorama": {"markers": "sys_platform == 'win32'"}}}`, core.Skipped, "pypi:colorama"},
		{"pylock.toml", "[[packages]]\nname = 'django-ninja'\nversion = '1.4.0'\n[[packages]]\nname = 'own'\ndirectory = {path = '.'}", core.Passed, "1 found"},
		{"Cargo.toml", "[dependencies]", core.Skipped, "Cargo.toml (not read)"},
		{"requirements.txt", "\uFEFF# pins\r\nDjango_Ninja[x] >= 1.2, <2 \\\r\n  --hash=sha256:00\r\n-r base.txt\r\n-e .", core.Passed, "1 found"},
		{"requirements/dev.txt", "--extra-index-url https://example.org/simple", core.Failed, "comes from no registry"},
		{"pyproject.toml", "[project]\ndependencies = ['django-ninja==1.4']\n[dependency-groups]\ndev = ['ruff']", core.Failed, ": pypi:ruff"},
		{"pyproject.toml", "[tool.poetry.dependencies]\npython = '^3.11'\ndjango-ninja = '^1.2'", core.Passed, "1 found"},
		{"uv.lock", "[[package]]\nname = 'a'\nversion = '1'\nsource = {git = 'https://example.org/a'}", core.Failed, "comes from no registry"},
		{"pom.xml", strings.Replace(pom("org.lib", "core", "${v}"), "2.0", "2.1", 1), core.Failed, "maven:org.lib:core 2.1 (it has 2.0)"},
		{"a/pom.xml", `<?xml version="1.0" encoding="ISO-8859-1"?>` + pom("org.lib", "core", "[1,3)"), core.Passed, "1 found"},
		{"a/pom.xml", pom("${project.groupId}", "api", "${project.version}"), core.Passed, ""},
		{"build.gradle.kts", `implementation("org.lib:core:2.0"); testImplementation("org.lib:test"); tasks.named("a:b")`, core.Failed, ": maven:org.lib:test"},
		{"gradle/libs.versions.toml", "[versions]\nv = '3'\n[libraries]\na = {module = 'org.lib:core', version.ref = 'v'}", core.Failed, "core 3 (it has"},
		{"go.mod", "module m\nrequire example.org/uuid v1.6.0\nrequire example.org/own v0.0.0\nreplace example.org/own => ./own", core.Passed, "1 found"},
		{"go.mod", "module m\nrequire example.org/uuid v1.7.0", core.Failed, "go:example.org/uuid v1.7.0"},
	} {
		tree := testkit.Must(repo.Apply(t.Context(), base, bugs.Patch(c.file, before[c.file], c.text+"\n")))
		got := testkit.Must(Check(t.Context(), stock, repo, base, tree, []string{c.file}))
		if got.Status != c.status || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("%s with %q: %+v", c.file, c.text, got)
		}
	}
	empty := testkit.Must(repo.Tree(t.Context(), "4b825dc642cb6eb9a060e54bf8d69288fbee4904"))
	if got := testkit.Must(Check(t.Context(), stock, repo, base, empty, slices.Sorted(maps.Keys(before)))); got.Status != core.Passed {
		t.Errorf("removing the files: %+v", got)
	}
}

// The package managers wrote these files for one project, and readPackageLock shares no code with readOtherLock.
func TestEveryLockFileOfAProjectGivesItsPackages(t *testing.T) {
	registryNeeds := func(file string) (required, optional []string) {
		read, _ := readerOf(file)
		text := testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "internal/kind/npm/source/testdata", file)))
		for _, n := range testkit.Must(read(string(text))).needs {
			if n.optional {
				optional = append(optional, n.name)
			} else if n.address == "" {
				required = append(required, n.name)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(required))), optional
	}
	want, _ := registryNeeds("npm3/package-lock.json")
	for _, file := range []string{"yarn1/yarn.lock", "berry/yarn.lock", "pnpm6/pnpm-lock.yaml", "pnpm9/pnpm-lock.yaml", "bun/bun.lock"} {
		required, optional := registryNeeds(file)
		if len(want) == 0 || slices.Contains(required, "@esbuild/darwin-arm64") || !lo.Every(slices.Concat(required, optional), want) || len(required) == 0 {
			t.Errorf("%s requires %v and leaves open %v; npm requires %v", file, required, optional, want)
		}
	}
}

func FuzzNoManifestBreaksAReader(f *testing.F) {
	f.Add(pom("a", "b", "${v}"))
	f.Add("[libraries]\na = ':'\n[plugins]\nb = 1")
	f.Add(`{"dependencies": {"a": "npm:"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range readers {
			if r.read == nil {
				continue
			}
			m, _ := r.read(text)
			for _, n := range m.needs {
				if n.allows("1.0.0"); strings.ContainsAny(n.String(), "\n\x1b") {
					t.Errorf("%s gives %q", r.pattern, n)
				}
			}
		}
	})
}

package source

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/safepath"
	"github.com/pratique/pratique/internal/dev/pulltest"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/kind/npm"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
	"github.com/pratique/pratique/internal/outside/request"
)

var kinds = kind.Kinds{{Format: npm.Format, Source: Source{}}}

// survey writes files, given as a path and then its content, and makes their request.
func survey(t *testing.T, options map[string][]string, files ...string) (request.Survey, error) {
	dir, s := t.TempDir(), testkit.Site(t, config.Inside)
	s.Config.Internal = map[string][]string{"npm": {"@own"}}
	for pair := range slices.Chunk(files, 2) {
		testkit.Write(t, filepath.Join(dir, pair[0]), pair[1])
	}
	return request.FromProject(t.Context(), s, kinds, dir, options)
}

// summary gives a request's packages by option, without their hashes.
func summary(s request.Survey) map[string]string {
	lists := map[string][]string{}
	for _, item := range s.Request.Items {
		if item.Key == npm.Kind {
			lists["tools"] = append(lists["tools"], item.Ref)
		}
		for _, option := range []string{optionDirect, optionIndirect, optionRanges} {
			for _, line := range item.Options[option] {
				lists[option] = append(lists[option], strings.Fields(line)[0])
			}
		}
	}
	for _, m := range s.Request.Missing {
		lists["missing"] = append(lists["missing"], m.Name)
	}
	joined := map[string]string{}
	for name, list := range lists {
		joined[name] = strings.Join(slices.Sorted(slices.Values(list)), " ")
	}
	return joined
}

// sample is the project in testdata, with the lock file that a real tool wrote for it. The hosts in those are replaced.
func sample(tool string) (files []string) {
	lock := testkit.Must(filepath.Glob("testdata/" + tool + "/*"))[0]
	return []string{filepath.Base(lock), string(testkit.Must(os.ReadFile(lock))),
		"package.json", string(testkit.Must(os.ReadFile("testdata/package.json"))),
		"packages/ui/package.json", `{"name": "@bank/ui", "version": "1.0.0", "dependencies": {"is-number": "7.0.0"}}`}
}

var tools = []string{"npm1", "npm3", "pnpm6", "pnpm9", "yarn1", "berry", "bun"}

func TestEachToolsLockFileGivesTheSameProject(t *testing.T) {
	const (
		direct = "@esbuild/linux-x64@0.21.5 @types/ms@0.7.34 debug@4.3.4 forked is-number@6.0.0 is-number@7.0.0 react@19.0.0 "
		store  = "use-sync-external-store@1.4.0"
		sheet  = "sheet@0.20.3 "
		// unlocked is the Git dependency where the sample lock file lacks it.
		unlocked = "forked@git+https://git.example.org/forked.git"
		darwin   = "@esbuild/darwin-arm64@0.21.5 "
	)
	for tool, want := range map[string]map[string]string{
		"npm3":  {"direct": direct + sheet + store, "indirect": "ms@2.1.3"},
		"pnpm6": {"direct": strings.Replace(direct, "forked ", "", 1) + store, "ranges": unlocked, "indirect": "ms@2.1.3", "missing": "npm:sheet@0.20.3"},
		"pnpm9": {"direct": strings.Replace(direct, "react", "pnpm@12.31.0 react", 1) + sheet + store,
			"indirect": "@pnpm/exe.linux-x64@12.31.0 ms@2.1.3"},
		"yarn1": {"direct": darwin + direct + sheet + store, "indirect": "ms@2.1.3"},
		"berry": {"direct": strings.Replace(direct, "forked ", "", 1) + store, "ranges": unlocked, "indirect": "ms@2.1.3", "missing": "npm:sheet@0.20.3"},
		"bun":   {"direct": direct + store, "indirect": "ms@2.1.3", "missing": "npm:sheet"},
		"npm1": {"direct": darwin + strings.Replace(direct, "is-number@7.0.0 ", "", 1) + store,
			"indirect": "is-number@7.0.0 ms@2.1.3", "missing": "npm:sheet"},
	} {
		t.Run(tool, func(t *testing.T) {
			files := sample(tool)
			got := testkit.Must(survey(t, nil, files...))
			pulltest.Same(t, summary(got), want)
			text := string(testkit.Must(request.Format(got.Request)))
			for _, private := range []string{"bank", "packages/ui", "registry.example.org", "patch"} {
				if strings.Contains(text, private) {
					t.Errorf("the request holds %q:\n%s", private, text)
				}
			}
			if want["ranges"] == "" && !strings.Contains(text, "forked git=https://git.example.org/forked.git@245e92fb2fcf2b0c3dfcf5943a59be57f70e5dea") {
				t.Errorf("the request lacks the Git dependency's commit:\n%s", text)
			}
			pulltest.Same(t, testkit.Must(request.Read("request.yaml", strings.NewReader(text), kinds)), got.Request)
			for _, saved := range []string{"\ufeff" + strings.ReplaceAll(files[1], "\n", "\r\n"), strings.ReplaceAll(files[1], "\n", "\r"),
				strings.Replace(files[1], `"name": "is-number",`, "", 1)} {
				pulltest.Same(t, testkit.Must(survey(t, nil, append([]string{files[0], saved}, files[2:]...)...)).Request, got.Request)
			}
		})
	}
}

func TestPlatformsAndOmitChooseAmongWhatIsLocked(t *testing.T) {
	for _, tool := range []string{"npm3", "pnpm6", "pnpm9", "bun"} {
		got := summary(testkit.Must(survey(t, map[string][]string{"platforms": {"darwin/arm64"}, "omit": {"dev"}}, sample(tool)...)))["direct"]
		if !strings.Contains(got, "darwin-arm64") || strings.Contains(got, "linux-x64") || strings.Contains(got, "@types") {
			t.Errorf("%s: got %s", tool, got)
		}
	}
}

func TestALockFileThatCannotBeTrustedNamesItsCause(t *testing.T) {
	newer := strings.NewReplacer(`"lockfileVersion": 1`, `"lockfileVersion": 91`, `"lockfileVersion": 2`, `"lockfileVersion": 92`,
		`"lockfileVersion": 3`, `"lockfileVersion": 93`, "lockfileVersion: '", "lockfileVersion: '9", "lockfile v1", "lockfile v91", "  version: 10\n", "  version: 91\n")
	for _, tool := range tools {
		files := sample(tool)
		lines := strings.SplitAfter(files[1], "\n")
		lastMs := strings.LastIndex(files[1], "\n"+map[string]string{"yarn1": "ms@", "berry": `"ms@`, "pnpm6": "  /ms@", "pnpm9": "  ms@"}[tool])
		for cause, text := range map[string]string{
			"line 6 has a merge marker":  strings.Join(slices.Insert(slices.Clone(lines), 5, "<<<<<<< HEAD\n"), ""),
			`has the version "9`:         newer.Replace(files[1]),
			"write it again":             files[1][:min(lastMs, len(files[1])-10)],
			"line 1 is a Markdown fence": "```\n" + files[1] + "```\n",
			"is empty":                   "",
		} {
			_, err := survey(t, nil, files[0], text)
			if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), files[0]) {
				t.Errorf("%s: got %v, want %q", tool, err, cause)
			}
		}
	}
	if _, err := survey(t, nil, "bun.lockb", "\x00"); err == nil || !strings.Contains(err.Error(), "--save-text-lockfile") {
		t.Errorf("got %v", err)
	}
}

func lockOf(entries ...string) string {
	return `{"lockfileVersion": 3, "packages": {` + strings.Join(entries, ",") + `}}`
}

func TestAMonorepoIsReadWhole(t *testing.T) {
	got := testkit.Must(survey(t, nil,
		".gitignore", "dist/\npackage-lock.json\n",
		"web/package.json", `{"name": "@bank/web", "packageManager": "npm@11.0.0+sha512.00", "dependencies": {"a": "^1.5", "added": "^2"}}`,
		"web/package-lock.json", lockOf(`"": {"dependencies": {"a": "1", "@bank/auth": "1", "@own/x": "1", "@paid/icons": "1", "tool": "https://files.corp/tool.tgz"}}`,
			`"node_modules/a": {"version": "1.0.0"}`, `"node_modules/@bank/auth": {"version": "1.0.0", "dependencies": {"below": "1"}}`,
			`"node_modules/below": {"version": "1.0.0"}`, `"node_modules/@own/x": {"version": "1.0.0"}`, `"node_modules/@paid/icons": {"version": "1.0.0"}`,
			`"node_modules/tool": {"version": "1.0.0", "resolved": "https://files.corp/tool.tgz"}`),
		"web/yarn.lock", "left over",
		"web/.npmrc", "@paid:registry=https://npm.example.org/\n",
		"web/dist/package.json", `{"dependencies": {"built": "1"}}`,
		"web/node_modules/a/package.json", `{"dependencies": {"installed": "1"}}`,
		"web/test/broken/package.json", `{`,
		"tools/package.json", `{"packageManager": "yarn@4.1.0", "devDependencies": {"b": "npm:c@~3", "@bank/web": "*", "d": "user/repo"},
			"resolutions": {"**/e": "1.0.0"}, "overrides": {"f": {".": "2.0.0", "@s/g@1": "3.0.0", "b": "$b"}}}`))
	pulltest.Same(t, summary(got), map[string]string{"direct": "a@1.0.0", "indirect": "below@1.0.0",
		"ranges": "@s/g@3.0.0 added@^2 c@~3 d@git+https://github.com/user/repo.git e@1.0.0 f@2.0.0", "tools": "@yarnpkg/cli-dist@4.1.0 npm@11.0.0"})
	for _, word := range []string{"@bank/auth", "@paid/icons", "tool@1.0.0", "web/yarn.lock", "web/test/broken", "a@^1.5, and no locked version fits"} {
		if !strings.Contains(fmt.Sprint(got.Notes), word) {
			t.Errorf("no note tells of %s: %q", word, got.Notes)
		}
	}
}

func TestWhatIsLeftOutOfAProjectIsSaidAndStaysInside(t *testing.T) {
	got := testkit.Must(survey(t, nil,
		"package.json", `{"name": "root", "workspaces": ["packages/*"], "dependencies": {"a": "1", "@bank/auth": "1", "@copied/b": "1", "react": "19", "tool": "git@git.corp:t/tool.git"}}`,
		"packages/web/package.json", `{"name": "@bank/web"}`, "packages/api/package.json", `{"name": "@bank/api"}`,
		"packages/fork/package.json", `{"name": "@copied/a"}`, "examples/react/package.json", `{"name": "react"}`, "service/Cargo.toml", ""))
	pulltest.Same(t, summary(got), map[string]string{"ranges": "@copied/b@1 a@1", "missing": "Rust crates"})
	for _, word := range []string{"@bank/auth", "examples/react", "tool is left out", "service/Cargo.toml"} {
		if !strings.Contains(fmt.Sprint(got.Notes), word) {
			t.Errorf("no note tells of %s: %q", word, got.Notes)
		}
	}
}

func TestUploadsMakeOneRequest(t *testing.T) {
	s, files := testkit.Site(t, config.Outside), sample("yarn1")
	lock, other := request.Upload{Name: files[0], Data: []byte(files[1])}, request.Upload{Name: "unlock.txt", Data: []byte("name: both\nartifacts: [npm:a]")}
	got := testkit.Must(request.FromUploads(t.Context(), s, kinds, []request.Upload{lock, other}, nil))
	pulltest.Same(t, []any{got.Request.Name, len(got.Request.Items), len(got.Request.Missing)}, []any{"both", 2, 0})
	for cause, name := range map[string]string{"neither a request": "notes.txt", "two files": files[0], "not a usable name": "../yarn.lock"} {
		_, err := request.FromUploads(t.Context(), s, kinds, []request.Upload{lock, {Name: name}}, nil)
		if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzLock(f *testing.F) {
	for _, tool := range tools {
		f.Add(sample(tool)[1])
	}
	f.Add(`{"lockfileVersion":3,"packages":{"/a/../node_modules/":null,"..":{"dependencies":{"..":""}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := lockfile.Parse([]byte(text))
		if err != nil {
			return
		}
		for _, s := range lock.Select(func(*lockfile.Package) bool { return true }, false) {
			if p, err := pinOf(s, lock.Tool); err == nil && !safepath.Valid(p.name+"/"+npm.TarballName(p.name, p.version)) {
				t.Errorf("accepted %s", p)
			}
		}
	})
}

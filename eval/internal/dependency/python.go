package dependency

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pratique/pratique/internal/kind/pypi"
	"github.com/pratique/pratique/internal/kind/pypi/pep503"
)

var (
	requirement = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?([<>=!~][^;)]*|)\)?\s*(;.*)?$`)
	// platformMarker leaves out the version of Python, by which Pipenv marks nearly every package.
	platformMarker = regexp.MustCompile(`platform|os_name|implementation|python_\w*version *(<|==)`)
	// afterRequirement is a comment, or an option such as --hash.
	afterRequirement = regexp.MustCompile(`(^|\s)#.*|\s--.*`)
)

func (m *manifest) addRequirement(line string) {
	line = strings.TrimSpace(line)
	if match := requirement.FindStringSubmatch(line); match != nil {
		versions := strings.Join(strings.Fields(match[2]), "")
		m.needs = append(m.needs, need{kind: pypiKind, name: pep503.Normalize(match[1]), versions: versions, optional: match[3] != ""})
	} else if strings.Contains(line, "://") && !strings.Contains(line, "file://") {
		m.needs = append(m.needs, need{kind: pypiKind, address: line}) // a further index counts too
	}
}

func readRequirements(text string) (m manifest, _ error) {
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)) {
		m.addRequirement(afterRequirement.ReplaceAllString(strings.TrimSpace(line), ""))
	}
	return m, nil
}

type poetryGroup struct{ Dependencies map[string]any }

func readPyproject(text string) (m manifest, err error) {
	var file struct {
		Project struct {
			Name         string
			Dependencies []any
			Optional     map[string][]any `toml:"optional-dependencies"`
		}
		Groups      map[string][]any         `toml:"dependency-groups"`
		BuildSystem struct{ Requires []any } `toml:"build-system"`
		Tool        struct {
			Poetry struct {
				Name         string
				Dependencies map[string]any
				Dev          map[string]any `toml:"dev-dependencies"`
				Group        map[string]poetryGroup
			}
			UV struct {
				Dev     []any `toml:"dev-dependencies"`
				Sources map[string]any
			}
		}
	}
	err = toml.Unmarshal([]byte(text), &file)
	poetry := file.Tool.Poetry
	m.own = pep503.Normalize(cmp.Or(file.Project.Name, poetry.Name))
	lists := [][]any{file.Project.Dependencies, file.BuildSystem.Requires, file.Tool.UV.Dev}
	for _, groups := range []map[string][]any{file.Project.Optional, file.Groups} {
		for _, name := range sortedKeys(groups) {
			lists = append(lists, groups[name])
		}
	}
	for _, list := range lists {
		for _, entry := range list {
			line, _ := entry.(string) // a table includes another group
			m.addRequirement(line)
		}
	}
	tables := []map[string]any{poetry.Dependencies, poetry.Dev, file.Tool.UV.Sources}
	for _, name := range sortedKeys(poetry.Group) {
		tables = append(tables, poetry.Group[name].Dependencies)
	}
	for _, table := range tables {
		m.addTable(table)
	}
	return m, err
}

// addTable takes Poetry's dependencies or uv's sources. Poetry's ranges are its own, so the lock file gives the version.
func (m *manifest) addTable(table map[string]any) {
	for _, name := range sortedKeys(table) {
		fields, _ := table[name].(map[string]any)
		git, _ := fields["git"].(string)
		url, _ := fields["url"].(string)
		if name != "python" && fields["path"] == nil && fields["workspace"] == nil {
			m.needs = append(m.needs, need{kind: pypiKind, name: pep503.Normalize(name), address: git + url, optional: fields["markers"] != nil})
		}
	}
}

// readPythonLock takes each package as optional, since these files lock for every platform.
func readPythonLock(text string) (m manifest, err error) {
	var file struct {
		Package []struct {
			Name, Version string
			Source        struct{ Type, URL, Git, Editable, Virtual, Directory, Path string }
		}
	}
	err = toml.Unmarshal([]byte(text), &file)
	for _, p := range file.Package {
		n, from := need{kind: pypiKind, name: pep503.Normalize(p.Name), versions: "==" + p.Version, optional: true}, p.Source
		switch {
		case from.Editable+from.Virtual+from.Directory+from.Path != "" || from.Type == "directory" || from.Type == "file":
			continue
		case from.Type != "legacy" && from.Git+from.URL != "":
			n.versions, n.address = "", from.Git+from.URL
		}
		m.needs = append(m.needs, n)
	}
	return m, err
}

// readPylock takes each package as optional, as readPythonLock does.
func readPylock(text string) (m manifest, err error) {
	var file struct {
		Packages []struct {
			Name, Version           string
			VCS, Archive, Directory struct{ URL, Path string }
		}
	}
	err = toml.Unmarshal([]byte(text), &file)
	for _, p := range file.Packages {
		n := need{kind: pypiKind, name: pep503.Normalize(p.Name), address: p.VCS.URL + p.Archive.URL, optional: true}
		if n.address == "" && p.Version != "" {
			n.versions = "==" + p.Version
		}
		if n.address != "" || p.VCS.Path+p.Archive.Path+p.Directory.Path == "" {
			m.needs = append(m.needs, n)
		}
	}
	return m, err
}

func readPipfile(text string) (m manifest, err error) {
	var file map[string]any
	err = toml.Unmarshal([]byte(text), &file)
	m.addPipenvGroups(file, "source", "requires", "scripts", "pipenv", "pipfile")
	return m, err
}

func readPipfileLock(text string) (m manifest, err error) {
	var file map[string]any
	err = json.Unmarshal([]byte(text), &file)
	m.addPipenvGroups(file, "_meta")
	return m, err
}

// addPipenvGroups takes every table but the named ones as a group of packages, since a project names its own groups.
func (m *manifest) addPipenvGroups(file map[string]any, others ...string) {
	for _, group := range sortedKeys(file) {
		packages, _ := file[group].(map[string]any)
		if slices.Contains(others, group) {
			continue
		}
		for _, name := range sortedKeys(packages) {
			fields, _ := packages[name].(map[string]any)
			field := func(key string) string { text, _ := fields[key].(string); return text }
			versions, _ := packages[name].(string)
			n := need{
				kind: pypiKind, name: pep503.Normalize(name), address: field("git") + field("file"),
				versions: strings.TrimPrefix(cmp.Or(versions, field("version")), "*"),
				optional: field("sys_platform") != "" || platformMarker.MatchString(field("markers")),
			}
			if local := field("path") != "" || field("file") != "" && !strings.HasPrefix(field("file"), "http"); !local {
				m.needs = append(m.needs, n)
			}
		}
	}
}

// readSetup reads the lists that setuptools installs. It leaves extras as a gap, since their table is often code.
func readSetup(cfg, script string) (m manifest) {
	for _, key := range []string{"install_requires", "setup_requires"} {
		lines, complete := pypi.SetupList([]byte(cfg), []byte(script), key)
		for _, line := range lines {
			m.addRequirement(line)
		}
		m.partial = m.partial || !complete
	}
	m.partial = m.partial || strings.Contains(cfg+script, "extras_require")
	return m
}

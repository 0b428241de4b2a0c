package source

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/kind/pypi"
)

// backendNeeds lists what a build backend asks for only once it runs, by the package that holds the backend.
var backendNeeds = map[string][]string{
	"setuptools":        {"wheel"},
	"meson-python":      {"ninja", "patchelf ; sys_platform == 'linux'"},
	"scikit-build-core": {"cmake", "ninja"},
}

// editableNeeds lists what a backend asks for besides when it installs a project in place.
var editableNeeds = map[string][]string{"hatchling": {"editables"}, "pdm-backend": {"editables"}}

// buildFiles is the files that say how a package is built and what it needs, by their names in package pypi. They
// are read, and never run.
type buildFiles map[string][]byte

// buildRequirements lists what an installer fetches to build the package. complete is false where setup.py works out
// some of it in code.
func (b buildFiles) buildRequirements(where string, editable bool) (list []requirement, complete bool, err error) {
	project, err := parsePyproject(where, bytes.TrimPrefix(b[pypi.PyProject], []byte("\ufeff")))
	if err != nil {
		return nil, false, err
	}
	lines := []string{"setuptools>=40.8.0"}
	if system := project.BuildSystem; system != nil && system.Backend != "" {
		lines = system.Requires
	} else if system != nil {
		lines = append(lines, system.Requires...)
	}
	extra, complete := b.setupList("setup_requires")
	for _, line := range lines {
		r, _ := parseRequirement(line)
		extra = append(extra, backendNeeds[r.name]...)
		if editable {
			extra = append(extra, editableNeeds[r.name]...)
		}
	}
	list, err = parseDependencies(slices.Concat(lines, extra), where)
	return list, complete, err
}

// dependencies lists a source package's Requires-Dist. Older packages have it only in the files of their build.
func (b buildFiles) dependencies(m *pypi.Metadata) (lines []string, complete bool) {
	if lines := m.Headers["requires-dist"]; len(lines) > 0 {
		return lines, true
	}
	if text, ok := b[pypi.EggRequires]; ok {
		return eggRequirements(string(text)), true
	}
	if project, err := parsePyproject("", b[pypi.PyProject]); err == nil && len(project.Project.Dependencies) > 0 {
		return project.Project.Dependencies, true
	}
	return b.setupList("install_requires")
}

// eggRequirements reads a requires.txt, whose sections are headed [EXTRA], [:MARKER] or [EXTRA:MARKER].
func eggRequirements(text string) (lines []string) {
	var section requirement
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if heading, ok := strings.CutPrefix(line, "["); ok {
			extra, marker, _ := strings.Cut(strings.TrimSuffix(heading, "]"), ":")
			section = requirement{marker: marker}
			if extra != "" {
				section = section.when(fmt.Sprintf("extra == %q", extra))
			}
		} else if r, err := parseRequirement(line); err == nil {
			lines = append(lines, r.when(section.marker).line())
		}
	}
	return lines
}

func (b buildFiles) setupList(key string) (lines []string, complete bool) {
	return pypi.SetupList(b[pypi.SetupCfg], b[pypi.SetupPy], key)
}

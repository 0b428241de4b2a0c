// Package pom is Maven's project model: coordinates, versions, POMs as written, and the effective POM that Maven
// makes of them. It reads no file, and only asks whether those exist that a project's profiles name.
package pom

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/base/textfile"
)

// Model is what a POM says that bears on which files a build downloads.
type Model struct {
	GAV
	Parent     *Parent   `xml:"parent"`
	Packaging  string    `xml:"packaging"`
	Licenses   []License `xml:"licenses>license"`
	Relocation *GAV      `xml:"distributionManagement>relocation"`
	Extensions []GAV     `xml:"build>extensions>extension"`
	Profiles   []Profile `xml:"profiles>profile"`
	Base
	Fields Fields `xml:",any"`

	// Gradle is set where the POM announces a .module file.
	Gradle bool `xml:"-"`
	// Path is the file of a POM that is part of a project on disk.
	Path string `xml:"-"`
}

// Base is what a profile can add to.
type Base struct {
	Properties     Properties   `xml:"properties"`
	Modules        []string     `xml:"modules>module"`
	Subprojects    []string     `xml:"subprojects>subproject"` // Maven 4's word for modules
	Managed        []Dependency `xml:"dependencyManagement>dependencies>dependency"`
	Dependencies   []Dependency `xml:"dependencies>dependency"`
	Plugins        []Plugin     `xml:"build>plugins>plugin"`
	ManagedPlugins []Plugin     `xml:"build>pluginManagement>plugins>plugin"`
}

// Parent names the POM that another inherits from.
type Parent struct {
	GAV
	RelativePath *string `xml:"relativePath"`
}

// License is a licence as a POM spells it.
type License struct {
	Name string `xml:"name"`
	URL  string `xml:"url"`
}

// Invalid is an error in what a POM says, as opposed to one in getting it.
type Invalid struct{ error }

func invalid(format string, args ...any) error { return Invalid{fmt.Errorf(format, args...)} }

// Parse reads a POM. Its error is an Invalid.
func Parse(data []byte) (*Model, error) {
	m := &Model{Gradle: bytes.Contains(data, []byte("published-with-gradle-metadata"))}
	if err := Decode(data, "project", m); err != nil {
		return nil, Invalid{err}
	}
	return m, nil
}

// ID is the POM's coordinate, with what it leaves to its parent. Properties in it are not replaced.
func (m *Model) ID() GAV {
	if m.Parent == nil {
		return m.GAV
	}
	return GAV{cmp.Or(m.Group, m.Parent.Group), m.Artifact, cmp.Or(m.Version, m.Parent.Version)}
}

// Properties are a POM's properties by name.
type Properties map[string]string

var (
	propertyLine = regexp.MustCompile(`(?m)^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=:][ \t]*(.*?)[ \t]*$`)
	continuation = regexp.MustCompile(`\\\n[ \t]*`)
	escaped      = regexp.MustCompile(`\\(.)`)
)

// ParseProperties reads a Java .properties file whose values are versions, names or URLs.
func ParseProperties(data []byte) Properties {
	text := textfile.WithLF(string(data))
	p := Properties{}
	for _, m := range propertyLine.FindAllStringSubmatch(continuation.ReplaceAllString(text, ""), -1) {
		p[m[1]] = strings.Trim(escaped.ReplaceAllString(m[2], "$1"), `"'`)
	}
	return p
}

// UnmarshalXML implements xml.Unmarshaler.
func (p *Properties) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	var e Element
	err := d.DecodeElement(&e, &start)
	*p = make(Properties, len(e.Children))
	for _, child := range e.Children {
		(*p)[child.XMLName.Local] = child.Text
	}
	return err
}

// Fields holds a POM's other plain values by their paths, since ${project.prerequisites.maven} can be a version.
type Fields map[string]string

// UnmarshalXML implements xml.Unmarshaler, and is called for each element.
func (f *Fields) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	var e Element
	err := d.DecodeElement(&e, &start)
	keep := func(path, text string) {
		if text != "" && len(text) <= maxPart {
			(*f)[path] = text
		}
	}
	if *f == nil {
		*f = Fields{}
	}
	keep(start.Name.Local, e.Text)
	for _, child := range e.Children {
		keep(start.Name.Local+"."+child.XMLName.Local, child.Text)
	}
	return err
}

// DefaultPluginGroup is the group of a plugin that names none.
const DefaultPluginGroup = "org.apache.maven.plugins"

// spotless is the plugin that downloads a formatter for each step in its configuration.
const spotless = "com.diffplug.spotless:spotless-maven-plugin"

var downloadingSteps = strings.Fields(`googleJavaFormat removeUnusedImports palantirJavaFormat ktlint ktfmt diktat scalafmt cleanthat
	eclipse greclipse eclipseCdt eclipseWtp sortPom jackson gson simple flexmark prettier eslint tsfmt biome`)

// Plugin is a build plugin, or the management of one.
type Plugin struct {
	GAV
	Dependencies []Dependency
	// Processors and Files are what the configuration has the plugin download: the first with their
	// dependencies, the second alone.
	Processors, Files []Dependency
	// Steps are Spotless's formatters. Each has the step's name as its artifact, and the version if that is stated.
	Steps []Dependency
	// private is set where a child POM does not inherit the plugin.
	private bool
}

// UnmarshalXML implements xml.Unmarshaler. Of the configuration it keeps only the coordinates.
func (p *Plugin) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	var raw struct {
		GAV
		Inherited     string       `xml:"inherited"`
		Dependencies  []Dependency `xml:"dependencies>dependency"`
		Configuration Element      `xml:"configuration"`
		Executions    []Element    `xml:"executions>execution"`
	}
	err := d.DecodeElement(&raw, &start)
	*p = Plugin{GAV: raw.GAV, Dependencies: raw.Dependencies, private: raw.Inherited == "false" && len(raw.Executions) == 0}
	p.Group = cmp.Or(p.Group, DefaultPluginGroup)
	Element{Children: append(raw.Executions, raw.Configuration)}.Walk(p.configure)
	return err
}

func (p *Plugin) configure(e Element) {
	switch e.XMLName.Local {
	case "annotationProcessorPaths":
		p.Processors = append(p.Processors, dependenciesIn(e)...)
	case "artifactItems":
		p.Files = append(p.Files, dependenciesIn(e)...)
	case "java", "kotlin", "groovy", "scala", "pom", "json", "yaml", "markdown", "typescript", "javascript", "cpp", "format":
		for _, step := range e.Children {
			if p.Name() == spotless && slices.Contains(downloadingSteps, step.XMLName.Local) {
				p.Steps = append(p.Steps, Dependency{GAV: GAV{"spotless", step.XMLName.Local, step.Child("version")}})
			}
		}
	case "protocArtifact", "pluginArtifact":
		if d := Split(e.Text); d.Version != "" {
			p.Files = append(p.Files, d)
		}
	}
}

func dependenciesIn(list Element) (found []Dependency) {
	for _, e := range list.Children {
		d := Dependency{GAV: gavIn(e), Type: e.Child("type"), Classifier: e.Child("classifier")}
		e.Walk(func(e Element) {
			if e.XMLName.Local == "exclusion" {
				d.Exclusions = append(d.Exclusions, gavIn(e))
			}
		})
		found = append(found, d)
	}
	return slices.DeleteFunc(found, func(d Dependency) bool { return d.Group == "" || d.Artifact == "" })
}

func gavIn(e Element) GAV { return GAV{e.Child("groupId"), e.Child("artifactId"), e.Child("version")} }

// Mentions lists the POM's own coordinate and every one in it, in active profiles or not.
func (m *Model) Mentions() []GAV {
	ids := slices.Concat([]GAV{m.ID()}, m.Extensions)
	for _, b := range append([]Profile{{Base: m.Base}}, m.Profiles...) {
		all := slices.Concat(b.Managed, b.Dependencies)
		for _, p := range slices.Concat(b.Plugins, b.ManagedPlugins) {
			ids, all = append(ids, p.GAV), append(all, slices.Concat(p.Dependencies, p.Processors, p.Files)...)
		}
		for _, d := range all {
			ids = append(ids, d.GAV)
		}
	}
	return ids
}

// Package job is the protocol between the scanner and its worker. The worker reads a Job from standard input and
// writes a Ready. Then it reads one Task at a time and writes its Answer. Each of them is a line of JSON.
package job

import (
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/scan/archive"
)

// Protocol changes whenever the two programs could misunderstand each other.
const Protocol = 4

// Where the databases are within Job.Databases, which is laid out as Trivy's cache is.
const (
	AdvisoryFolder  = "db"
	JavaIndexFolder = "java-db"
)

// Job is one run of the worker.
type Job struct {
	Protocol int
	// Scratch is the only folder that the worker may write, and these are the only others that it may read.
	Scratch, Blobs, Databases, Records, Expanded string
	Limits                                       archive.Limits
	Forbidden, Allowed                           []string
}

// Task is one artifact, or one layer.
type Task struct {
	Ref, PURL string
	Profile   core.ScanProfile
	Licenses  []string
	Files     []File
	Images    []Image
	// Metadata is set where that is all of the artifact, as with a POM. It is searched for secrets.
	Metadata []File
	// SBOMs, where set, are matched against the database in place of any bytes. Their paths are the platforms.
	SBOMs []File
	// Layer, where set, is read on its own. The answer is its record, or else errored checks.
	Layer *File
	// Record, where set, is the file that holds the record of Files, which are then not read. GiveRecord asks for one.
	Record     string
	GiveRecord bool
}

// File is a blob by its path in the artifact and its place on disk.
type File struct {
	Path, Blob string
	// Bare is set on an archive whose members are named without it, though the task has other files.
	Bare bool
}

// Image is one platform's config and layers. The worker gets each layer as the file that holds its record.
type Image struct {
	Platform string
	Config   File
	Layers   []File
}

// Ready says that the worker has confined itself and opened the databases.
type Ready struct{ Protocol int }

// Answer is what the worker says of a task.
type Answer struct {
	core.Report
	Licenses  []string
	Documents map[string][]byte
	// Record says what was found in a layer, or in a task's files. Only the worker can read it.
	Record []byte
}

// Checks names the checks that an answer to the task has.
func (t *Task) Checks() []string {
	switch {
	case len(t.SBOMs) > 0:
		return []string{core.CheckVulnerabilities}
	case t.Profile.DataOnly:
		return []string{core.CheckSecrets, core.CheckLicenses}
	case len(t.Files) == 0:
		return []string{core.CheckVulnerabilities, core.CheckSecrets, core.CheckLicenses}
	}
	return []string{core.CheckVulnerabilities, core.CheckSecrets, core.CheckLicenses, core.CheckArchive}
}

// Errored is the answer to a task that could not be done.
func (t *Task) Errored(err error) (a Answer) {
	for _, name := range t.Checks() {
		a.Checked(name, core.Errored, "%v", err)
	}
	return a
}

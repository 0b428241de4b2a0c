package trivy

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aquasecurity/trivy/pkg/fanal/analyzer"
	ftypes "github.com/aquasecurity/trivy/pkg/fanal/types"

	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/scan/archive"
	"github.com/pratique/pratique/scan/internal/job"
)

// anyPlatform stands for the platform while a layer is read, since its record serves every image that has it.
const anyPlatform = "any"

// record is all that reading a layer, or a package's files, adds to an examination. It owes nothing to the advisory
// database or to the rules for licences. It is kept as a gob, because JSON would give two names that are not UTF-8 one
// spelling, and deleting one file would then hide the other's packages.
type record struct {
	OpaqueDirs, WhiteoutFiles []string
	OS                        ftypes.OS
	Repository                *ftypes.Repository
	BuildInfo                 *ftypes.BuildInfo
	PackageInfos              []ftypes.PackageInfo
	Applications              []ftypes.Application
	Licenses                  []ftypes.LicenseFile
	Unread                    []unreadFile

	Findings, Inspected            []core.Finding
	Searched, Unsearched, Unopened int
	LicenseText                    []byte
	TestKeys                       []string
}

// read walks in an examination of its own, so that what it finds can reach the answer only through the record.
func (e *examination) read(ctx context.Context, group analyzer.AnalyzerGroup, platform string, fill func(*walk) error) (*record, error) {
	r := newExamination(e.worker, e.task)
	found, err := r.inventory(ctx, group, platform, fill)
	return &record{
		OpaqueDirs: found.OpaqueDirs, WhiteoutFiles: found.WhiteoutFiles,
		OS: found.OS, Repository: found.Repository, BuildInfo: found.BuildInfo,
		PackageInfos: found.PackageInfos, Applications: found.Applications, Licenses: found.Licenses,
		Unread:   unreadFiles(found.CustomResources),
		Findings: r.answer.Findings, Inspected: r.inspector.Findings(),
		Searched: r.searched, Unsearched: r.unsearched, Unopened: r.unopened,
		LicenseText: r.licenseText, TestKeys: r.testKeys,
	}, err
}

// readLayer puts the record of the task's layer into the answer.
func (e *examination) readLayer(ctx context.Context) error {
	r, err := e.read(ctx, e.analyzers.images, anyPlatform, func(w *walk) error {
		return e.open(*e.task.Layer, true, func(layer *archive.Entry) error { return layer.Each(w.inLayer) })
	})
	if err != nil {
		return err
	}
	return e.give(r)
}

// recordOfFiles reads the task's files, unless the task comes with their record.
func (e *examination) recordOfFiles(ctx context.Context) (*record, error) {
	if e.task.Record != "" {
		return loadRecord(job.File{Path: e.task.Ref, Blob: e.task.Record})
	}
	files := e.task.Files
	hasBare := slices.ContainsFunc(files, func(f job.File) bool { return f.Bare })
	r, err := e.read(ctx, e.analyzers.packages, "", func(w *walk) error {
		for _, f := range files {
			w.besideSource = e.task.Profile.SourceArchive && hasBare && !f.Bare
			if err := e.open(f, f.Bare || len(files) == 1, w.file); err != nil {
				return err
			}
		}
		return nil
	})
	// Trivy does not say why it could not read a file. The cause may be this machine's, and must not outlast the scan.
	unreadable := slices.ContainsFunc(r.Unread, func(f unreadFile) bool { return strings.HasPrefix(f.ID, "unreadable-") })
	if err == nil && e.task.GiveRecord && !unreadable {
		err = e.give(r)
	}
	return r, err
}

func (e *examination) give(r *record) error {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(r)
	e.answer.Record = encoded.Bytes()
	return err
}

func loadRecord(f job.File) (*record, error) {
	r := new(record)
	data, err := os.ReadFile(f.Blob)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(r)
	}
	if err != nil {
		return nil, fmt.Errorf("read the record of %s: %w", f.Path, err)
	}
	return r, nil
}

// add takes a record's findings and counts, and returns its inventory.
func (e *examination) add(platform string, r *record) ftypes.BlobInfo {
	for _, f := range r.Findings {
		if f.Platforms = nil; f.Category == core.Secret {
			e.foundSecret(platform, f)
		} else {
			e.found(platform, f)
		}
	}
	e.inspected = append(e.inspected, r.Inspected...)
	e.searched += r.Searched
	e.unsearched += r.Unsearched
	e.unopened += r.Unopened
	e.licenseText = append(e.licenseText, r.LicenseText...)
	e.testKeys = append(e.testKeys, r.TestKeys...)
	layer := ftypes.BlobInfo{
		OpaqueDirs: r.OpaqueDirs, WhiteoutFiles: r.WhiteoutFiles,
		OS: r.OS, Repository: r.Repository, BuildInfo: r.BuildInfo,
		PackageInfos: r.PackageInfos, Applications: r.Applications, Licenses: r.Licenses,
	}
	for _, file := range r.Unread {
		layer.CustomResources = append(layer.CustomResources, file.note())
	}
	return layer
}

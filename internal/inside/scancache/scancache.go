// Package scancache runs the inside's own scans, and remembers their results so that an artifact whose files have not
// changed is not read twice. After a new advisory database, only its SBOMs are matched again.
package scancache

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/trust/site"
)

// Scanner is this side's worker with its scanner commands and its databases. A dossier has no say in any of them.
type Scanner interface {
	kind.Scanner
	// Match asks the advisory database about the artifacts' SBOMs, and reads none of their files.
	Match(ctx context.Context, artifacts []core.Artifact) (kind.Scan, error)
	// Setup names all but the advisory database that a result depends on, and gives that database, or nil.
	Setup() (digest.Digest, *core.Database, error)
}

// NewScanner makes a site's scanner over a folder of blobs.
type NewScanner func(s *site.Site, blobs store.Reader) (Scanner, error)

// result is what was found in one artifact. Its SBOMs are blobs of the store.
type result struct {
	Setup    digest.Digest `json:"setup"`
	Database digest.Digest `json:"database,omitempty"`
	Report   core.Report   `json:"report"`
	Licenses []string      `json:"licenses,omitempty"`
}

// results is keyed by resultKey. Deleting it costs only time.
var results = store.NewTable[result]("inside-scans")

// resultKey covers all that a scanner is told of an artifact, but for its tag.
func resultKey(a *core.Artifact) string {
	return digests.Of([]any{a.Kind, a.Name, a.Version, a.Variant, a.Digest, a.Files, a.Meta, a.PURL, a.Licenses, a.Omitted}).String()
}

type run struct {
	site    *site.Site
	kinds   kind.Kinds
	scanner Scanner
	// from has the artifacts' files. A worker is confined to one folder, so those that it needs are linked into linked.
	from      store.Reader
	linked    *store.Blobs
	artifacts []core.Artifact
	results   []result
	setup     digest.Digest
	database  *core.Database
}

// Scan has one result for each artifact. dir is a folder for its own use, on the disk that has the blobs. The caller
// holds Store.Writing until a record names the results' SBOMs.
func Scan(ctx context.Context, s *site.Site, kinds kind.Kinds, newScanner NewScanner,
	dir string, blobs store.Reader, artifacts []core.Artifact,
) (scan kind.Scan, err error) {
	r := &run{site: s, kinds: kinds, from: blobs, artifacts: artifacts, results: make([]result, len(artifacts))}
	if err := os.RemoveAll(dir); err != nil {
		return scan, err
	}
	defer os.RemoveAll(dir)
	if r.linked, err = store.NewBlobs(dir); err != nil {
		return scan, err
	}
	if r.scanner, err = newScanner(s, r.linked); err != nil {
		return scan, err
	}
	if r.setup, r.database, err = r.scanner.Setup(); err != nil {
		return scan, err
	}
	unread, unmatched, err := r.lookUp()
	if err != nil {
		return scan, err
	}
	if err := r.read(ctx, unread); err != nil {
		return scan, err
	}
	if err := r.match(ctx, unmatched); err != nil {
		return scan, err
	}
	if err := r.remember(slices.Concat(unread, unmatched)); err != nil {
		return scan, err
	}
	scan.Database = r.database
	for _, found := range r.results {
		scan.Results = append(scan.Results, kind.Scanned{Report: found.Report, Licenses: found.Licenses})
	}
	return scan, nil
}

func digestOf(db *core.Database) digest.Digest {
	if db == nil {
		return ""
	}
	return db.Digest
}

// lookUp fills in the results that still hold. It lists the artifacts that must be read, and those that only need
// matching against the present database.
func (r *run) lookUp() (unread, unmatched []int, err error) {
	lost := func(f core.File) bool { _, ok := r.site.Store.Has(f.Digest); return !ok }
	err = r.site.Store.View(func(tx *store.Tx) error {
		for i := range r.artifacts {
			old, found, err := results.Get(tx, resultKey(&r.artifacts[i]))
			switch {
			case err != nil:
				return err
			case !found || old.Setup != r.setup || slices.ContainsFunc(old.Report.SBOMs, lost):
				unread = append(unread, i)
				continue
			case old.Database != digestOf(r.database) && len(old.Report.SBOMs) > 0:
				unmatched = append(unmatched, i)
			}
			r.results[i] = old
		}
		return nil
	})
	return unread, unmatched, err
}

func (r *run) read(ctx context.Context, places []int) error {
	var chosen []core.Artifact
	for _, i := range places {
		a := r.artifacts[i]
		if k := r.kinds.Of(a.Kind); k.Licenses != nil {
			a.Licenses = k.Licenses(&a, r.from)
		}
		chosen = append(chosen, a)
		if err := r.link(r.from, r.artifacts[i].Files); err != nil {
			return err
		}
	}
	scan, err := ask(ctx, r.scanner.Scan, chosen)
	if err != nil {
		return err
	}
	for n, i := range places {
		scanned := scan.Results[n]
		found := result{Setup: r.setup, Database: digestOf(scan.Database), Report: scanned.Report}
		found.Licenses = slices.Concat(chosen[n].Licenses, scanned.Licenses)
		if k, _ := r.kinds.Named(chosen[n].Kind); k.Inspect != nil {
			found.Report.Merge(k.Inspect(ctx, &chosen[n], r.from))
		}
		if found.Report.SBOMs, err = scanned.StoreSBOMs(r.site.Store.Blobs); err != nil {
			return err
		}
		r.results[i] = found
	}
	return ctx.Err()
}

func (r *run) match(ctx context.Context, places []int) error {
	var chosen []core.Artifact
	for _, i := range places {
		a := r.artifacts[i]
		a.SBOMs = r.results[i].Report.SBOMs
		chosen = append(chosen, a)
		if err := r.link(r.site.Store.Blobs, a.SBOMs); err != nil {
			return err
		}
	}
	scan, err := ask(ctx, r.scanner.Match, chosen)
	if err != nil {
		return err
	}
	for n, i := range places {
		report := &r.results[i].Report
		report.Checks = slices.DeleteFunc(report.Checks, func(c core.Check) bool { return c.Name == core.CheckVulnerabilities })
		report.Findings = slices.DeleteFunc(report.Findings, core.Finding.FromAdvisory)
		report.Merge(scan.Results[n].Report)
		r.results[i].Database = digestOf(scan.Database)
	}
	return nil
}

func ask(ctx context.Context, scanner func(context.Context, []core.Artifact) (kind.Scan, error), artifacts []core.Artifact) (kind.Scan, error) {
	if len(artifacts) == 0 {
		return kind.Scan{}, nil
	}
	scan, err := scanner(ctx, artifacts)
	if err == nil && len(scan.Results) != len(artifacts) {
		err = fmt.Errorf("the scanner answered for %d of %d artifacts", len(scan.Results), len(artifacts))
	}
	return scan, err
}

func (r *run) link(from store.Reader, files []core.File) error {
	for _, f := range files {
		if err := r.linked.Link(from, f.Digest); err != nil {
			return fmt.Errorf("give %s to the scanner: %w", f.Path, err)
		}
	}
	return nil
}

// mendable reports whether the next try may end a check otherwise with the same Setup: it errored, or it is that of
// a scanner command, which has rules of its own, and did not pass.
func mendable(c core.Check) bool {
	return c.Status == core.Errored || c.Status != core.Passed && strings.HasPrefix(c.Name, core.CheckSite+":")
}

// remember leaves out the results with a mendable check, so that the next try repeats it.
func (r *run) remember(places []int) error {
	places = slices.DeleteFunc(places, func(i int) bool { return slices.ContainsFunc(r.results[i].Report.Checks, mendable) })
	if len(places) == 0 {
		return nil
	}
	return r.site.Store.Update(func(tx *store.Tx) error {
		for _, i := range places {
			if err := results.Put(tx, resultKey(&r.artifacts[i]), r.results[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

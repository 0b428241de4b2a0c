// Package importer runs the outside's stages in order: pull, verify, scan and judge. It knows no kind by name.
package importer

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/fetch"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/outside/pulling"
	"github.com/pratique/pratique/internal/trust/dossier"
	"github.com/pratique/pratique/internal/trust/policy"
	"github.com/pratique/pratique/internal/trust/roster"
	"github.com/pratique/pratique/internal/trust/site"
)

// Importer turns requests into dossiers.
type Importer struct {
	Site    *site.Site
	Kinds   kind.Kinds
	Scanner kind.Scanner
	// Dir is where a request's local paths start. Left empty, a request may name none.
	Dir string
	// Progress hears of each download, and Stage of each stage as it starts. Either may be nil.
	Progress fetch.Progress
	Stage    func(name string)

	// arrivals and endScans are set in the copy that scanEarly makes.
	arrivals kind.Arrivals
	endScans func()
}

// Pull pins a request, checks it and files its dossier. A denied request is a result, not an error.
func (im *Importer) Pull(ctx context.Context, r core.Request) (*dossier.Case, error) {
	unlock, err := im.begin()
	if err != nil {
		return nil, err
	}
	defer unlock()
	im = im.scanEarly(ctx, false)
	defer im.endScans()
	d := &core.Dossier{Request: r, Missing: slices.Clone(r.Missing)}
	im.addAuthor(d)
	if err := im.pull(ctx, d, r.Items); err != nil {
		return nil, err
	}
	return im.finish(ctx, d, "request.pulled", func(*core.Artifact) bool { return true })
}

// addAuthor notes that the site's actor has chosen something that the dossier holds. Whoever that is cannot approve
// it, whatever name the request was made in.
func (im *Importer) addAuthor(d *core.Dossier) {
	actor := roster.Canonical(im.Site.Actor)
	if actor != roster.Canonical(d.Request.Requester) && !slices.Contains(d.Authors, actor) {
		d.Authors = append(d.Authors, actor)
	}
}

func (im *Importer) begin() (unlock func(), err error) {
	if err := im.Site.Need(config.Outside); err != nil {
		return nil, err
	}
	return im.Site.Store.Writing()
}

// scanEarly returns an importer for one dossier, whose scanner works on each artifact and layer as it arrives.
// The caller defers its endScans.
func (im *Importer) scanEarly(ctx context.Context, afresh bool) *Importer {
	policy.CompileAhead(im.Site)
	early := *im
	early.endScans = func() {}
	if scanner, ok := im.Scanner.(kind.EarlyScanner); ok {
		session := scanner.Begin(ctx, afresh)
		early.Scanner, early.arrivals, early.endScans = session, session, sync.OnceFunc(session.Close)
	}
	return &early
}

// finish checks the chosen artifacts and files the dossier.
func (im *Importer) finish(ctx context.Context, d *core.Dossier, action string, chosen func(*core.Artifact) bool,
	detail ...string,
) (*dossier.Case, error) {
	if err := im.examine(ctx, d, chosen); err != nil {
		return nil, err
	}
	im.endScans() // Judging takes the most memory, and the answers are no longer needed.
	im.stage("judge")
	return dossier.File(ctx, im.Site, d, action, detail...)
}

func (im *Importer) stage(name string) {
	if im.Stage != nil {
		im.Stage(name)
	}
}

// eachItem runs a source's work for every item, several at once, and returns the results in the items' order,
// with what the sources found missing.
func eachItem[T any](ctx context.Context, im *Importer, items []core.Item,
	work func(context.Context, kind.Kind, *kind.Job, core.Item) ([]T, error),
) ([]T, []core.Missing, error) {
	job, err := pulling.NewJob(im.Site)
	if err != nil {
		return nil, nil, err
	}
	job = job.WithFiles(im.Dir)
	job.Client.Progress, job.Arrivals = im.Progress, im.arrivals
	results, err := pulling.Map(ctx, job, items, func(ctx context.Context, item core.Item) ([]T, error) {
		k, ok := im.Kinds.ForKey(item.Key)
		if !ok {
			return nil, fault.Usage.Errorf("%s: there is no such kind", item)
		}
		results, err := work(ctx, k, job, item)
		if err != nil {
			return nil, fmt.Errorf("pull %s: %w", item, err)
		}
		return results, nil
	})
	return slices.Concat(results...), job.Gaps(), err
}

// Package trivy is the scan worker. It drives Trivy's analyzers, detectors and secret rules over its own walk of
// each artifact, in place of Trivy's scan modes: each of those leaves out some files without saying so.
//
// Trivy keeps its database and its log in globals, so a process serves one job, a task at a time.
package trivy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/pratique/pratique/scan/archive"
	"github.com/pratique/pratique/scan/internal/confine"
	"github.com/pratique/pratique/scan/internal/job"
	"github.com/pratique/pratique/scan/trivy/internal/license"
)

type worker struct {
	limits     archive.Limits
	complaints *complaints
	analyzers  *analyzers
	secrets    secretRules
	licenses   license.Rules
	// advisories is nil where no database is loaded.
	advisories *advisories
}

// Serve does the job that in holds. It gives up the network and the other files for the whole process.
func Serve(in io.Reader, out io.Writer) error {
	var j job.Job
	lines := json.NewDecoder(in)
	if err := lines.Decode(&j); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	if j.Protocol != job.Protocol {
		return errors.New("import and import-scan are of different releases; install both from one")
	}
	err := errors.Join(os.Setenv("TMPDIR", j.Scratch), os.Chdir(j.Scratch),
		confine.Network(), confine.Files(j.Scratch, j.Blobs, j.Databases, j.Records, j.Expanded))
	if err != nil {
		return fmt.Errorf("confine the scan worker: %w", err)
	}
	w, err := newWorker(&j)
	if err != nil {
		return err
	}
	answers := json.NewEncoder(out)
	err = answers.Encode(job.Ready{Protocol: job.Protocol})
	for err == nil && lines.More() {
		var task job.Task
		if err := lines.Decode(&task); err != nil {
			return fmt.Errorf("read a task: %w", err)
		}
		err = answers.Encode(w.answer(context.Background(), &task))
	}
	return err
}

func newWorker(j *job.Job) (w *worker, err error) {
	w = &worker{limits: j.Limits, complaints: new(complaints), licenses: license.NewRules(j.Forbidden, j.Allowed)}
	slog.SetDefault(slog.New(w.complaints))
	w.secrets = newSecretRules()
	if w.analyzers, err = newAnalyzers(j.Databases); err != nil {
		return nil, err
	}
	w.advisories, err = openAdvisories(j.Databases)
	return w, err
}

func (w *worker) answer(ctx context.Context, t *job.Task) job.Answer {
	e := newExamination(w, t)
	if err := e.run(ctx); err != nil {
		return e.errored(err)
	}
	if t.Layer != nil {
		return e.answer
	}
	return e.conclude()
}

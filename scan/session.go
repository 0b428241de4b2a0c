package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/scan/archive"
	"github.com/pratique/pratique/scan/internal/job"
)

// session is a kind.ScanSession. It does each task once, and knows a task by all that the worker is told of it. So
// what a source announces early counts only if it is exactly what Scan is asked about later.
type session struct {
	*Scanner
	ctx      context.Context
	pool     *pool
	records  *recordCache
	database *core.Database
	// failure is why the session could not be set up, and is then the answer to every task.
	failure       error
	removeScratch func()
	// expanded is the folder for what kinds make of their blobs.
	expanded string

	mu    sync.Mutex
	asked map[digest.Digest]*pending
}

// Begin implements kind.EarlyScanner. It starts a worker at once, so that the download hides the time that takes.
func (s *Scanner) Begin(ctx context.Context, afresh bool) kind.ScanSession {
	session := s.open(ctx, afresh)
	if session.failure == nil {
		session.pool.warmUp()
	}
	return session
}

func (s *Scanner) open(ctx context.Context, afresh bool) *session {
	session := &session{Scanner: s, ctx: ctx, asked: map[digest.Digest]*pending{}, removeScratch: func() {}}
	session.failure = session.setUp(ctx, afresh)
	return session
}

func (s *session) setUp(ctx context.Context, afresh bool) error {
	dir, remove, err := s.newScratch()
	if err != nil {
		return err
	}
	s.removeScratch, s.expanded = remove, filepath.Join(dir, "expanded")
	// The folders that the worker only reads lie beside the one that it writes, since their files are hard links.
	j := job.Job{
		Protocol: job.Protocol, Blobs: filepath.Dir(s.blobs.Path("")),
		Scratch: filepath.Join(dir, "work"), Databases: filepath.Join(dir, "databases"), Records: filepath.Join(dir, "records"),
		Expanded: s.expanded,
		Limits:   archive.Limits(s.settings.Limits), Forbidden: s.settings.Licenses.Forbidden, Allowed: s.settings.Licenses.Allowed,
	}
	if err := errors.Join(mkdir(j.Scratch), mkdir(j.Databases), mkdir(j.Records), mkdir(j.Expanded)); err != nil {
		return err
	}
	if s.database, err = s.databases(j.Databases); err != nil {
		return err
	}
	program, err := Worker(s.home, s.settings)
	if err != nil {
		return err
	}
	s.records = newRecordCache(s.home, program, j, afresh)
	s.pool = newPool(ctx, s.Scanner, program, j)
	return nil
}

// Close implements kind.ScanSession.
func (s *session) Close() {
	if s.failure == nil {
		s.pool.close()
		s.records.prune()
	}
	s.removeScratch()
	s.asked = nil
}

// Arrived implements kind.Arrivals.
func (s *session) Arrived(a *core.Artifact) {
	if s.kinds.Of(a.Kind).Expand != nil {
		return
	}
	task, err := s.task(a)
	if s.failure == nil && err == nil && task != nil && len(task.Images) == 0 && len(a.Files) > 0 {
		s.ask(task, a.Size())
	}
}

// LayerArrived implements kind.Arrivals.
func (s *session) LayerArrived(kindName string, layer digest.Digest) {
	if s.failure == nil {
		s.askLayer(s.kinds.Of(kindName).Scan, s.layerFile(layer))
	}
}

// Scan implements kind.Scanner.
func (s *session) Scan(ctx context.Context, artifacts []core.Artifact) (kind.Scan, error) {
	scan := s.examine(artifacts, func(a *core.Artifact) (*job.Task, error) { return s.expandedTask(ctx, a) })
	if err := outOfRoom(artifacts, scan); err != nil {
		return scan, err
	}
	for _, c := range s.commands {
		for i, report := range s.runCommand(ctx, c, artifacts) {
			scan.Results[i].Merge(report)
		}
	}
	return scan, ctx.Err()
}

// outOfRoom finds a scan that a full disk has stopped. That ends the command, as it does in any other stage: filed as
// an errored check, it would leave a denied request beside the one that the next run makes. The worker's errors come as text.
func outOfRoom(artifacts []core.Artifact, scan kind.Scan) error {
	for i, result := range scan.Results {
		for _, c := range result.Checks {
			if doing, full := strings.CutSuffix(c.Detail, ": "+syscall.ENOSPC.Error()); full && c.Status == core.Errored {
				return fmt.Errorf("scan %s: %s: %w", artifacts[i].Ref(), doing, syscall.ENOSPC)
			}
		}
	}
	return nil
}

// examine gives the workers the task that plan makes of each artifact, where it makes one.
func (s *session) examine(artifacts []core.Artifact, plan func(*core.Artifact) (*job.Task, error)) kind.Scan {
	answers := make([]*pending, len(artifacts))
	withImages := make([]*job.Task, len(artifacts))
	for i := range artifacts {
		task, err := plan(&artifacts[i])
		switch {
		case task == nil:
		case err != nil || s.failure != nil:
			answers[i] = answered(task.Errored(cmp.Or(err, s.failure)))
		case len(task.Images) > 0:
			withImages[i] = task
		default:
			answers[i] = s.ask(task, artifacts[i].Size())
		}
	}
	s.askAllLayers(withImages)
	for i, task := range withImages {
		if task != nil {
			answers[i] = s.askImages(task)
		}
	}
	scan := kind.Scan{Results: make([]kind.Scanned, len(artifacts)), Database: s.database}
	for i, p := range answers {
		if p == nil {
			continue
		}
		// Artifacts with the same task share an answer, and callers change the lists that they get.
		answer := p.wait()
		report := core.Report{Checks: slices.Clone(answer.Checks), Findings: slices.Clone(answer.Findings)}
		scan.Results[i] = kind.Scanned{Report: report, Licenses: slices.Clone(answer.Licenses), Documents: answer.Documents}
	}
	return scan
}

// once returns what start gave when this session was first asked for the task.
func (s *session) once(task *job.Task, start func() *pending) *pending {
	key := digests.Of(task)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked[key] == nil {
		s.asked[key] = start()
	}
	return s.asked[key]
}

// ask has the worker judge a task's files by their record, where there is one.
func (s *session) ask(task *job.Task, size int64) *pending {
	return s.once(task, func() *pending {
		if !s.readsWholeBlobs(task) {
			return s.pool.submit(task, size, nil)
		}
		if size >= recordFrom && s.records.lend(task) {
			task.Record = s.records.lent(task)
			return s.pool.submit(task, 0, nil)
		}
		task.GiveRecord = size >= recordFrom
		return s.pool.submit(task, size, func(answer job.Answer) job.Answer {
			if err := s.checkForRot(task.Files...); err != nil {
				return task.Errored(err)
			}
			if answer.Record != nil {
				s.records.keep(task, answer.Record)
			}
			answer.Record = nil
			return answer
		})
	})
}

// readsWholeBlobs leaves out a model, of which little is read, and the files that a kind has expanded, whose names say
// nothing of their bytes.
func (s *session) readsWholeBlobs(task *job.Task) bool {
	blobs := filepath.Dir(s.blobs.Path(""))
	expanded := slices.ContainsFunc(task.Files, func(f job.File) bool { return filepath.Dir(f.Blob) != blobs })
	return len(task.Files) > 0 && !task.Profile.DataOnly && !expanded
}

// checkForRot follows a scan, since what was found in damaged bytes would be kept under the name of the sound ones.
func (s *session) checkForRot(files ...job.File) error {
	for _, f := range files {
		blob := digest.NewDigestFromEncoded(digest.SHA256, filepath.Base(f.Blob))
		if err := store.CheckForRot(s.ctx, s.blobs, blob); err != nil {
			return fmt.Errorf("read %s: %w", f.Path, err)
		}
	}
	return nil
}

func layerTask(profile core.ScanProfile, layer job.File) *job.Task {
	return &job.Task{Profile: profile, Layer: &layer}
}

// askLayer has a layer read, unless that is on record. The answer has no checks once the record is in place.
func (s *session) askLayer(profile core.ScanProfile, layer job.File) *pending {
	task := layerTask(profile, layer)
	return s.once(task, func() *pending {
		if s.records.lend(task) {
			return answered(job.Answer{})
		}
		return s.pool.submit(task, sizeOf(layer), func(answer job.Answer) job.Answer {
			if err := s.checkForRot(layer); err != nil {
				return task.Errored(err)
			}
			if answer.Record == nil {
				return answer
			}
			if err := s.records.keepLent(task, answer.Record); err != nil {
				return task.Errored(fmt.Errorf("note what is in %s: %w", layer.Path, err))
			}
			return job.Answer{}
		})
	})
}

// askAllLayers starts with the largest, so that no worker is left alone with one at the end.
func (s *session) askAllLayers(tasks []*job.Task) {
	type sized struct {
		profile core.ScanProfile
		file    job.File
		size    int64
	}
	var layers []sized
	for _, task := range tasks {
		if task == nil {
			continue
		}
		for _, image := range task.Images {
			for _, layer := range image.Layers {
				layers = append(layers, sized{task.Profile, layer, sizeOf(layer)})
			}
		}
	}
	slices.SortStableFunc(layers, func(a, b sized) int { return cmp.Compare(b.size, a.size) })
	for _, layer := range layers {
		s.askLayer(layer.profile, layer.file)
	}
}

// askImages waits for the task's layers, and has the worker put their records together. It changes the task.
func (s *session) askImages(task *job.Task) *pending {
	for _, image := range task.Images {
		for i, layer := range image.Layers {
			if failed := s.askLayer(task.Profile, layer).wait(); len(failed.Checks) > 0 {
				answer := task.Errored(fmt.Errorf("%s: %s", image.Platform, failed.Checks[0].Detail))
				answer.Findings = failed.Findings
				return answered(answer)
			}
			image.Layers[i].Blob = s.records.lent(layerTask(task.Profile, layer))
		}
	}
	return s.ask(task, 0)
}

package trivy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/aquasecurity/trivy/pkg/fanal/applier"
	ftypes "github.com/aquasecurity/trivy/pkg/fanal/types"
	"github.com/samber/lo"

	"github.com/pratique/pratique/internal/base/display"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/scan/archive"
	"github.com/pratique/pratique/scan/internal/job"
)

// maxUnread is how many files that could not be inspected are listed by name.
const maxUnread = 50

// examination is one task at work.
type examination struct {
	*worker
	task   *job.Task
	answer job.Answer

	// inspector is at work while files are read, and inspected is what it found.
	inspector archive.Inspector
	inspected []core.Finding
	// places holds each finding's index in the answer, so that platforms share it.
	places       map[string]int
	secretCounts map[core.Severity]int
	// gaps says what the database could not be asked about.
	gaps                                    []string
	matched, searched, unsearched, unopened int
	// restated are the gaps that findings report too.
	restated []string
	// own is the name under which the artifact is among its own packages, ownLicenses what its files say of it
	// there, and licenseText its licence file.
	own         string
	ownLicenses []string
	licenseText []byte
	system      *systemPackage
	// besideSource is set while a file is read that comes with an archive of source and is none, as Git's LFS files do.
	besideSource bool
	// testKeys are the files in which an archive of source has keys that were made up for its tests.
	testKeys []string
	bundled  map[bundledLicense][]string
}

func newExamination(w *worker, t *job.Task) *examination {
	return &examination{worker: w, task: t, answer: job.Answer{Documents: map[string][]byte{}},
		places: map[string]int{}, secretCounts: map[core.Severity]int{}, bundled: map[bundledLicense][]string{}}
}

func (e *examination) run(ctx context.Context) error {
	e.complaints.take()
	switch t := e.task; {
	case t.Layer != nil:
		return e.readLayer(ctx)
	case len(t.SBOMs) > 0:
		return e.rematch(ctx)
	case t.Profile.DataOnly:
		return e.searchSmallFiles()
	case len(t.Files) > 0:
		if err := e.files(ctx); err != nil {
			return err
		}
	}
	for _, f := range e.task.Metadata {
		if err := e.open(f, true, func(file *archive.Entry) error { return e.searchSecrets(file, "") }); err != nil {
			return err
		}
	}
	for _, image := range e.task.Images {
		if err := e.image(ctx, image); err != nil {
			return fmt.Errorf("%s: %w", image.Platform, err)
		}
	}
	return nil
}

func (e *examination) files(ctx context.Context) error {
	r, err := e.recordOfFiles(ctx)
	if err != nil {
		return err
	}
	layer := e.add("", r)
	if err := e.identify(&layer); err != nil {
		return err
	}
	return e.assess(ctx, "", layer)
}

// image puts together the layers that the manifest lists, which are what a runtime unpacks, whatever the config says.
func (e *examination) image(ctx context.Context, image job.Image) error {
	err := e.open(image.Config, true, func(config *archive.Entry) error { return e.searchSecrets(config, image.Platform) })
	if err != nil {
		return err
	}
	layers := make([]ftypes.BlobInfo, len(image.Layers))
	for i, f := range image.Layers {
		r, err := loadRecord(f)
		if err != nil {
			return err
		}
		layers[i] = e.add(image.Platform, r)
	}
	return e.assess(ctx, image.Platform, layers...)
}

func (e *examination) assess(ctx context.Context, platform string, layers ...ftypes.BlobInfo) error {
	detail := applier.ApplyLayers(layers)
	normalize(detail.Applications)
	unread := e.listUnread(platform, detail.CustomResources)
	e.noteLicenses(&detail)
	sbom, err := encodeSBOM(ctx, e.task, platform, &detail, unread)
	if err != nil {
		return fmt.Errorf("write the SBOM: %w", err)
	}
	e.answer.Documents[cmp.Or(platform, onlySBOM)] = sbom
	return e.match(ctx, platform, &detail)
}

// normalize drops what is not installed, and puts the rest in an order that does not vary.
func normalize(apps []ftypes.Application) {
	for i := range apps {
		apps[i].Packages = slices.DeleteFunc(apps[i].Packages, func(p ftypes.Package) bool { return p.Dev || p.Name == "" })
		sort.Sort(apps[i].Packages)
	}
}

// listUnread reports the files whose packages are unknown, and returns the gap that they leave, if any.
func (e *examination) listUnread(platform string, notes []ftypes.CustomResource) (gap string) {
	files := unreadFiles(notes)
	slices.SortFunc(files, func(a, b unreadFile) int { return cmp.Compare(a.Path, b.Path) })
	listed := files
	if e.isPublishedPackage() {
		listed = lo.Map(lo.PartitionBy(files, func(f unreadFile) string { return f.ID }), foldUnread)
	}
	for _, f := range listed[:min(len(listed), maxUnread)] {
		finding := core.Finding{ID: f.ID, Category: core.NotInspected, Severity: core.Unknown,
			Check: core.CheckVulnerabilities, Path: f.Path, Title: f.Why}
		if e.isWhole(f.Path) {
			finding.Path = ""
		}
		e.found(platform, finding)
	}
	if len(files) > 0 {
		gap = fmt.Sprintf("what is in %s is unknown, such as %s", display.Count(len(files), "file"), files[0].Path)
		if len(files) == 1 && e.isWhole(files[0].Path) {
			gap = "not all of the libraries in it are known"
		}
		e.gap("%s", gap)
		e.restated = append(e.restated, gap)
	}
	return gap
}

// foldUnread makes one of the files that could not be read for the same reason.
func foldUnread(alike []unreadFile, _ int) unreadFile {
	if len(alike) == 1 {
		return alike[0]
	}
	names := lo.Map(alike, func(f unreadFile, _ int) string { return path.Base(f.Path) })
	return unreadFile{ID: alike[0].ID, Why: display.Some(names) + "; of the first, " + alike[0].Why}
}

// isWhole reports whether a path is that of a package's only file, whose name changes with every version.
func (e *examination) isWhole(file string) bool {
	return e.task.PURL != "" && len(e.task.Files) == 1 && e.task.Files[0].Path == file
}

func (e *examination) found(platform string, f core.Finding) {
	key := strings.Join([]string{string(f.Category), f.ID, cmp.Or(f.Package, f.Path), f.Version}, "\x00")
	i, ok := e.places[key]
	if !ok {
		i = len(e.answer.Findings)
		e.places[key], e.answer.Findings = i, append(e.answer.Findings, f)
	}
	if f := &e.answer.Findings[i]; platform != "" && !slices.Contains(f.Platforms, platform) {
		f.Platforms = append(f.Platforms, platform)
	}
}

func (e *examination) gap(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(e.gaps, text) {
		e.gaps = append(e.gaps, text)
	}
}

func (e *examination) errored(err error) job.Answer {
	answer := e.task.Errored(err)
	if errors.Is(err, archive.ErrLimit) {
		answer.Findings = []core.Finding{{ID: "archive-bomb", Category: core.Suspicious, Severity: core.High,
			Check: answer.Checks[len(answer.Checks)-1].Name, Title: err.Error()}}
	}
	return answer
}

func (e *examination) conclude() job.Answer {
	e.answer.Findings = append(e.answer.Findings, e.inspected...)
	for _, check := range e.task.Checks() {
		switch check {
		case core.CheckVulnerabilities:
			e.concludeVulnerabilities()
		case core.CheckSecrets:
			e.concludeSecrets()
		case core.CheckLicenses:
			e.concludeLicenses()
		case core.CheckArchive:
			e.addCheck(check, "no install script, machine code, invisible text or unsafe path", e.unopenedGap())
		}
	}
	slices.SortFunc(e.answer.Findings, func(a, b core.Finding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Package, b.Package),
			cmp.Compare(a.Version, b.Version), cmp.Compare(a.Path, b.Path))
	})
	return e.answer
}

// unopenedGap counts the files that could not be opened, or is empty.
func (e *examination) unopenedGap() string {
	if e.unopened == 0 {
		return ""
	}
	return display.Count(e.unopened, "file") + " could not be opened" + core.SeeFindings
}

// addCheck adds a check: failed if it found something, skipped if it left a gap, which may both be, and else passed.
// What a finding calls not inspected is a gap too.
func (e *examination) addCheck(check, passed, gap string) {
	n := 0
	for _, f := range e.answer.Findings {
		switch {
		case f.Check != check, f.Category == core.Notice:
		case f.Category == core.NotInspected:
			gap = cmp.Or(gap, strings.TrimPrefix(f.Path+": "+f.Title, ": ")+core.SeeFindings)
		default:
			n++
		}
	}
	if n > 0 {
		e.answer.Checked(check, core.Failed, "%s", display.Count(n, "finding"))
	}
	if gap != "" {
		e.answer.Checked(check, core.Skipped, "%s", gap)
	} else if n == 0 {
		e.answer.Checked(check, core.Passed, "%s", passed)
	}
}
